defaults:
  - _self_
  - layer: null
  - override /loss@_global_.loss: sampled_softmax

name: tagnn
