# The latest quarter of Yoochoose's training examples.
defaults:
  - yoochoose_raw
  - _self_

name: yoochoose1_4_raw
train_share: 0.25
