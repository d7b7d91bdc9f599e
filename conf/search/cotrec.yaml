# @package _global_
defaults:
  - optimizer
  - _self_
  - override /model: cotrec

hydra:
  sweeper:
    params:
      model.num_layers: choice(1, 2, 3)
      model.scale: interval(8.0, 18.0)
      aux.contrast.weight: tag(log, interval(0.01, 1.0))
      aux.divergence.weight: tag(log, interval(0.01, 1.0))
