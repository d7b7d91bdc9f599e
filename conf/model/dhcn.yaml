defaults:
  - _self_
  - layer: hypergraph
  - override /aux@_global_.aux: dhcn
  - override /optimizer@_global_.optimizer: adam_no_l2

name: dhcn
dim: 100
num_layers: 2
normalize_layers: true
max_length: 50 # Latest clicks that the model reads.
positions: true
attention: true
values: both # What the readout sums: positioned (paper), inputs (authors' code) or both.
similarity: cosine # centered_cosine, cosine or dot
scale: 10.0
fanout: 8 # Under the sampled softmax, the most edges that a node reads in one layer.
