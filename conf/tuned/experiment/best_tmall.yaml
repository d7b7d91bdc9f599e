# @package _global_
model:
  scale: 7.0
blend:
  weight: 0.4
  count_weight: 8.0
trainer:
  max_epochs: 1
