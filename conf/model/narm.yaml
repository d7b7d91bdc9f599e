name: narm
dim: 100
max_length: 20
dropout: 0.25
