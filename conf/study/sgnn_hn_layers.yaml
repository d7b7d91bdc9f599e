# @package _global_
# The star layer against two without a star.
defaults:
  - override /model: sgnn_hn

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model/layer: star,ggnn,self_attention
