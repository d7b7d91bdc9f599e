# @package _global_
model:
  values: inputs
  scale: 12.5
trainer:
  max_epochs: 2
