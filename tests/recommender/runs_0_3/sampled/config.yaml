seed: 0
batch_size: 64
eval_batch_size: 512
precision: fp32
data:
  source: synthetic
  name: synthetic-demo
  num_items: 12
  num_sessions: 100
  mean_length: 5
  seed: 0
  root: null
head: {}
blend: {}
loss:
  _target_: sessgnn.losses.SampledSoftmaxLoss
  negatives: 5
  power: 0.5
aux:
  sessions: null
optimizer:
  name: adam
  lr: 0.005
  weight_decay: 1.0e-05
  schedule:
    name: step
    epochs: 1
    factor: 0.5
trainer:
  accelerator: auto
  devices: 1
  max_epochs: 2
  max_steps: null
  shuffle: 0.2
  monitor: mrr@20
  patience: 3
  progress: true
  compile: false
protocol:
  name: holdout
  valid_fraction: 0.1
  test: true
  max_valid_scores: 100000000000.0
logger: {}
model:
  name: niser
  dim: 4
  num_layers: 1
  max_length: 10
  dropout: 0.1
  scale: 12.0
