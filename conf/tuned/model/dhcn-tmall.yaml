# @package _global_
model:
  positions: false
  values: inputs
trainer:
  max_epochs: 1
