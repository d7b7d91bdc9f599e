defaults:
  - _self_
  - schedule: step

name: adam
lr: 0.005
weight_decay: 1.0e-5 # An L2 penalty.
