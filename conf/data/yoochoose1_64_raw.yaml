# The latest 1/64 of Yoochoose's training examples.
defaults:
  - yoochoose_raw
  - _self_

name: yoochoose1_64_raw
train_share: 0.015625
