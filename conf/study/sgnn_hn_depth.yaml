# @package _global_
# Depth, with and without the highway.
defaults:
  - override /model: sgnn_hn

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.highway: true,false
      model.num_layers: 1,2,3,4,5,6
