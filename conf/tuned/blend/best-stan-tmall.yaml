# @package _global_
blend:
  weight: 0.4
  count_weight: 8.0
