# @package _global_
model:
  scale: 7.0
trainer:
  max_epochs: 1
