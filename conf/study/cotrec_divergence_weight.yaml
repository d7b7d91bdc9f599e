# @package _global_
# The contrast keeps its default weight.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: cotrec
      aux.divergence.weight: 0,0.01,0.05,0.2,1
