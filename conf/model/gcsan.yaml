defaults:
  - _self_
  - layer: null

name: gcsan
