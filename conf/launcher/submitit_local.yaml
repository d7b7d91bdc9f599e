# @package _global_
# Tries a Slurm sweep on this machine. It starts all jobs at once.
defaults:
  - override /hydra/launcher: submitit_local

hydra:
  launcher:
    timeout_min: 1440
