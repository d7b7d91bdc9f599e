# The layer as the authors' code computes it.
defaults:
  - star
  - _self_

gate_projection: false
attention_projection: false
attention_scaling: false
