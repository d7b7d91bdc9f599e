# @package _global_
# How a run with init= trains.
optimizer:
  lr: 0.002
