# @package _global_
defaults:
  - override /hydra/launcher: ray

hydra:
  launcher:
    ray:
      init:
        address: local # Starts an instance here. For a cluster: auto, or its address.
        include_dashboard: false
        object_store_memory: null # The plugin would set one, which a running cluster refuses.
      remote:
        num_cpus: 1
        num_gpus: ${sessgnn.gpus:${trainer.accelerator},${trainer.devices},true}
