name: sasrec
dim: 100
num_layers: 2
heads: 1
max_length: 20
dropout: 0.2
