defaults:
  - _self_
  - schedule: linear

name: adam
lr: 0.004
weight_decay: 1.0e-5 # An L2 penalty.
