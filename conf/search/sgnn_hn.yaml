# @package _global_
defaults:
  - optimizer
  - _self_

hydra:
  sweeper:
    params:
      model: sgnn_hn
      model.dim: choice(64, 96, 128, 192)
      model.dropout: interval(0.0, 0.5)
      model.scale: interval(8.0, 18.0)
      model.max_length: choice(10, 20, 50)
