# @package _global_
defaults:
  - optimizer
  - _self_
  - override /model: sgnn_hn

hydra:
  sweeper:
    params:
      model.dim: choice(64, 96, 128, 192)
      model.dropout: interval(0.0, 0.5)
      model.scale: interval(8.0, 18.0)
      model.max_length: choice(10, 20, 50)
