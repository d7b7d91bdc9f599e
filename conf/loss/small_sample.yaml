# The sampled softmax with half its usual negatives.
defaults:
  - sampled_softmax
  - _self_

negatives: 2048
