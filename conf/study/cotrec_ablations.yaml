# @package _global_
# The ablations of COTREC's paper.
defaults:
  - override /model: cotrec

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: none,no_co_training,no_divergence,no_positions,no_attention,dhcn_objective,item_masking
