# @package _global_
model:
  values: inputs
