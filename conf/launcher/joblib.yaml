# @package _global_
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: 2 # They share the cores, and each holds its own model.
    batch_size: 1
