name: niser
dim: 100
num_layers: 1
max_length: 10
dropout: 0.1
scale: 12.0
