# @package _global_
# Our most accurate recipe, the same for all data.
defaults:
  - override /model: sgnn_hn
  - override /recipe: plain
  - override /pretrain: cooccurrence
  - override /loss: small_sample
  - override /rerank: learned

max_batch_size: 512
optimizer:
  lr: 0.003
trainer:
  max_epochs: 3
