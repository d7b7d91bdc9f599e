defaults:
  - _self_
  - layer: star

name: sgnn_hn
dim: 96
num_layers: 1
share_layers: false
highway: true
max_length: 20 # Latest clicks that the model reads.
positions: reversed # forward, reversed or none
normalize_inputs: true
dropout: 0.1
similarity: centered_cosine # centered_cosine, cosine or dot
scale: 12.0
