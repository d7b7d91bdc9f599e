# @package _global_
model:
  scale: 7.0
blend:
  weight: 0.4
trainer:
  max_epochs: 1
