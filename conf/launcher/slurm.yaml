# @package _global_
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    partition: null
    cpus_per_task: 4
    gpus_per_node: ${sessgnn.gpus:${trainer.accelerator},${trainer.devices},false} # None if cpu.
    mem_gb: 16
    timeout_min: 120
    max_num_timeout: 3 # A job that runs out of time is queued again, and continues.
