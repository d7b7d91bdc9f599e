# @package _global_
# For any neural model, and the base of the other searches.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: 20
    n_jobs: 1 # Trials asked for at once; match it to the launcher.
    max_failure_rate: 1.0 # Or one diverged trial would end the search.
    sampler:
      seed: 0 # A repeated search asks for the same trials, so it skips the finished ones.
    params:
      optimizer.lr: tag(log, interval(0.001, 0.02))
      optimizer.weight_decay: tag(log, interval(1e-7, 1e-4))
      trainer.shuffle: choice(0.05, 0.2, 1.0)
