# @package _global_
# The settings of the DHCN authors' code. Their weight goes with a sum over 100 sessions and ours
# with a mean, so ours is 100 times theirs.
defaults:
  - override /model: dhcn
  - override /optimizer/schedule: constant

batch_size: 100
model:
  dim: 100
  num_layers: 3
  normalize_layers: false
  max_length: 300
  values: inputs
  similarity: dot
  scale: 1.0
  layer:
    hyperedges: prefixes
aux:
  mutual_information:
    weight: 1.0
optimizer:
  lr: 0.001
trainer:
  max_epochs: 10
  shuffle: 1.0
