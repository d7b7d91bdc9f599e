defaults:
  - runs
  - _self_
  - data: ???

accelerator: auto # auto, cpu or cuda
eval_batch_size: 512

hydra:
  help:
    header: "sessgnn evaluate RUN/model data=NAME [--trusted MODULE] [KEY=VALUE]...: score a saved model on test."
