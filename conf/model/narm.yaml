defaults:
  - _self_
  - override /recipe@_global_.recipe: quick

name: narm
