# @package _global_
defaults:
  - override /aux: none
