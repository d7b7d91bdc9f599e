# @package _global_
model:
  positions: false
