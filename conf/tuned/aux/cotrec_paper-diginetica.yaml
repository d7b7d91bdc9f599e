# @package _global_
aux:
  contrast:
    weight: 0.1
  divergence:
    epsilon: 0.5
