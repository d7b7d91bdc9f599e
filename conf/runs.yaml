# Where every command writes.
defaults:
  - _self_
  - override /hydra/job_logging: none

hydra:
  # Microseconds keep apart the runs that a script starts together.
  run:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S_%f}
  # Hydra would write .hydra/ before a job can refuse a folder in use; jobs write config.yaml.
  output_subdir: null
  hydra_logging:
    loggers:
      httpx: {level: WARNING} # Or loading a text model lists every request.
      httpx2: {level: WARNING}
  help:
    footer: "Set the output folder with hydra.run.dir=DIR, or for a sweep hydra.sweep.dir=DIR."
