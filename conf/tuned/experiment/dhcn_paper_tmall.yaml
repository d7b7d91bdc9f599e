# @package _global_
model:
  num_layers: 1
  positions: false
aux:
  mutual_information:
    weight: 2.0
