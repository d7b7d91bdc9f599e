defaults:
  - _self_
  - layer: null
  - override /aux@_global_.aux: cotrec
  - override /recipe@_global_.recipe: quick
  - override /optimizer@_global_.optimizer: row_adagrad_no_l2

name: cotrec
