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
head:
  name: repeat
  hidden: 4
  vectors: true
  max_length: 500
blend:
  name: stan
  weight: 0.15
  floor: 0.01
  count_weight: 0.0
  neighbours: 200
  click_decay: 4.0
  age_decay: 0.7
  distance_decay: 20.0
loss:
  _target_: sessgnn.losses.SoftmaxLoss
  sample_above: 200000
aux:
  sessions: null
optimizer:
  name: adam
  lr: 0.005
  weight_decay: 0.0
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
  name: dhcn
  dim: 4
  num_layers: 2
  normalize_layers: true
  max_length: 50
  positions: true
  attention: true
  values: both
  similarity: cosine
  scale: 10.0
  fanout: 8
  layer:
    name: hypergraph
    hyperedges: sessions
