# @package _global_
aux:
  mutual_information:
    weight: 2.0
