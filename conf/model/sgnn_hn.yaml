defaults:
  - _self_
  - layer: null
  - override /recipe@_global_.recipe: quick

name: sgnn_hn
