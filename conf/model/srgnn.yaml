name: srgnn
dim: 100
num_layers: 1
max_length: 20
dropout: 0.0
