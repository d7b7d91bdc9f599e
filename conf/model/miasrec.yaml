defaults:
  - _self_
  - override /loss@_global_.loss: sampled_softmax

name: miasrec
