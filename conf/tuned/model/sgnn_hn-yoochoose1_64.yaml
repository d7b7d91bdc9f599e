# @package _global_
batch_size: 384
optimizer:
  lr: 0.003
