defaults:
  - _self_
  - layer: null

name: niser
