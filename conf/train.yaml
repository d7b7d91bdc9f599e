defaults:
  - runs
  - _self_
  - sessgnn_parts # See sessgnn/composition.py.
  - data: demo
  - transform: none
  - head: none
  - blend: none
  - rerank: none
  - pretrain: none
  - loss: auto
  - aux: none
  - optimizer: adam
  - trainer: default
  - callbacks: none
  - protocol: holdout
  - logger: csv
  - recipe: plain # Chooses several of those together.
  # After the groups whose choice a model may override.
  - model: sgnn_hn
  - optional tuned/model: ${model}-${data}
  - experiment: none
  - optional tuned/experiment: ${experiment}-${model}-${data}
  - optional tuned/aux: ${aux}-${data}
  - update: null # Chosen by init=.
  - ablation: null
  - study: null
  - search: null
  - launcher: null

seed: 0
batch_size: auto # max_batch_size, or less if that makes under 200 steps an epoch.
max_batch_size: 1024 # For auto.
eval_batch_size: 512 # Changes speed and memory, never a metric.
precision: auto # auto, fp32 or bf16. auto takes bf16 where the hardware has it. Ranking is fp32.
init: null # A saved model to go on from, such as RUN/model.
metrics: [] # Beside the usual nine, such as [hr@50,coverage@20].
baselines: auto # Non-neural models to test too, or none. auto: [pop,sr,stan] on your own log.

hydra:
  callbacks:
    sweep:
      _target_: sessgnn.cli.sweeps.SweepKeeper
  help:
    header: "sessgnn train [-m] [GROUP=OPTION | KEY=VALUE]...: train, evaluate and save a model.\n
      Add --cfg job to see every option of the chosen parts, with its default."
