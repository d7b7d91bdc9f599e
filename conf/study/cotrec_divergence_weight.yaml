# @package _global_
# The contrast keeps its default weight.
defaults:
  - override /model: cotrec

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      aux.divergence.weight: 0,0.01,0.05,0.2,1
