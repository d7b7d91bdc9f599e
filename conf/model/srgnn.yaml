defaults:
  - _self_
  - layer: null

name: srgnn
