name: lessr
dim: 32
num_layers: 3
max_length: 20
dropout: 0.2
