# @package _global_
# Our most accurate recipe.
defaults:
  - override /model: dhcn
  - override /aux: none
  - override /head: repeat
  - override /blend: stan

trainer:
  max_epochs: 2
