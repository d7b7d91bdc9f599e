# @package _global_
aux:
  divergence:
    weight: 0.0
