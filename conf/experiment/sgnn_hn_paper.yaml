# @package _global_
# The settings of the SGNN-HN authors' code.
defaults:
  - override /model: sgnn_hn
  - override /model/layer: star_code
  - override /optimizer/schedule: step

batch_size: 100
model:
  dim: 256
  num_layers: 1
  share_layers: true
  max_length: 10
  positions: forward
  normalize_inputs: false
  dropout: 0.0
  scale: 12.0
optimizer:
  lr: 0.001
  weight_decay: 1.0e-5
  schedule:
    epochs: 3
    factor: 0.1
trainer:
  max_epochs: 9 # After that the rate is a thousandth of the first.
  shuffle: 0.0
