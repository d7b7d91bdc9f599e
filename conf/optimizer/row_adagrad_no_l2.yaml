defaults:
  - row_adagrad
  - _self_

weight_decay: 0.0
