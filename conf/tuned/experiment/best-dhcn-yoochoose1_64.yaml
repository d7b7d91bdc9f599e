# @package _global_
batch_size: 512
model:
  scale: 12.0
optimizer:
  lr: 0.003
trainer:
  max_epochs: 3
