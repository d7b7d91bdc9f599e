# @package _global_
# How a run with init= trains. Items' rows have their own rates: see sessgnn/training/anchor.py.
defaults:
  - override /recipe: plain
  - override /optimizer: adam

optimizer:
  lr: 0.001
  weight_decay: 0.0
