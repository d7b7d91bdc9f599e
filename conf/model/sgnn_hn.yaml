defaults:
  - _self_
  - layer: null

name: sgnn_hn
