# @package _global_
batch_size: 384
model:
  scale: 14.0
trainer:
  max_epochs: 4
