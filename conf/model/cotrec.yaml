defaults:
  - _self_
  - layer: null
  - override /aux@_global_.aux: cotrec
  - override /optimizer@_global_.optimizer: adam_no_l2

name: cotrec
