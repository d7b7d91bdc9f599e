# @package _global_
# The settings of the COTREC authors' code, with its bugs mended. Their weights go with sums over
# 100 sessions and ours with means, so ours are 100 times theirs.
defaults:
  - override /model: cotrec
  - override /optimizer/schedule: constant

batch_size: 100
model:
  dim: 100
  num_layers: 2
  max_length: 300
  normalize_layers: true
  values: inputs
  similarity: cosine
  scale: 10.0
  layer:
    normalization: column
aux:
  sessions: null
  contrast:
    weight: 1.0
    item_view_length: 10.0
  divergence:
    weight: 0.05 # Their 0.5 was tuned on a KL cut down to one item.
    epsilon: 0.2
optimizer:
  lr: 0.001
trainer:
  max_epochs: 10
  shuffle: 1.0
