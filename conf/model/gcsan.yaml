name: gcsan
dim: 100
num_layers: 1
num_blocks: 1
heads: 1
attention_share: 0.6
max_length: 20
dropout: 0.2
