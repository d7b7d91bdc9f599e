# @package _global_
# The star layer against two without a star.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: sgnn_hn
      model/layer: star,ggnn,self_attention
