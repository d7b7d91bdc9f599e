defaults:
  - _self_
  - override /loss@_global_.loss: sampled_softmax

name: tagnn
dim: 100
num_layers: 1
max_length: 20
dropout: 0.0
