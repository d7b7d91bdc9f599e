seed: 0
batch_size: auto
eval_batch_size: 512
precision: auto
data:
  source: synthetic
  name: synthetic-demo
  num_items: 40
  num_sessions: 300
  seed: 0
  root: null
loss:
  _target_: sessgnn.losses.SoftmaxLoss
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
  max_epochs: 1
  max_steps: null
  shuffle: 0.2
  monitor: mrr@20
  patience: 3
  progress: true
protocol:
  name: holdout
  valid_fraction: 0.1
  test: true
model:
  name: sgnn_hn
  dim: 96
  num_layers: 1
  share_layers: false
  highway: true
  max_length: 20
  positions: reversed
  normalize_inputs: true
  dropout: 0.1
  similarity: centered_cosine
  scale: 12.0
  layer:
    name: star
    gate_projection: true
    gate_sigmoid: true
    attention_projection: true
    attention_scaling: true
