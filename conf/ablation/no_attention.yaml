# @package _global_
model:
  attention: false
