defaults:
  - runs
  - _self_
  - data: demo
  - model: sgnn_hn
  - loss: softmax
  - optimizer: adam
  - trainer: default
  - protocol: holdout
  - experiment: null

seed: 0
batch_size: 1024
eval_batch_size: 512 # Changes speed and memory, never a metric.
precision: auto # auto, fp32 or bf16. auto takes bf16 where the hardware has it. Ranking is fp32.

hydra:
  help:
    header: "sessgnn train [-m] [GROUP=OPTION | KEY=VALUE]...: train, evaluate and save a model."
