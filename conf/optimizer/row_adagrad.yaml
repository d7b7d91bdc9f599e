# Under a sampled softmax, item tables take Adagrad steps. All else is as with adam.
defaults:
  - adam
  - _self_

name: row_adagrad
