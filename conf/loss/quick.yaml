# As auto, but it samples from a smaller catalogue on, and fewer items.
defaults:
  - auto
  - _self_

sample_above: 10000
negatives: 2048
