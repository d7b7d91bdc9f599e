defaults:
  - runs
  - _self_
  - data: ???

accelerator: auto # auto, cpu or cuda
eval_batch_size: 512
metrics: [] # Beside the usual nine, such as [hr@50,coverage@20].
protocol:
  exclude_seen: false # Never rank a session's own items, and score only targets that are new to it.

hydra:
  help:
    header: "sessgnn evaluate RUN/model data=NAME [--trusted MODULE] [KEY=VALUE]...: score a saved model."
