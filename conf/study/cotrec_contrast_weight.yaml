# @package _global_
# Weights go with means, so 1 here is the paper's 0.01.
defaults:
  - override /model: cotrec

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      aux.contrast.weight: 0,0.1,0.3,1,3,10
