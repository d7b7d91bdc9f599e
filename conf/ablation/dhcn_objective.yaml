# @package _global_
defaults:
  - override /aux: dhcn
