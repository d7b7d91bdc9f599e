name: fgnn
dim: 100
num_layers: 2
heads: 2
steps: 3
max_length: 20
dropout: 0.0
