# @package _global_
# Depth, with and without the highway.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: sgnn_hn
      model.highway: true,false
      model.num_layers: 1,2,3,4,5,6
