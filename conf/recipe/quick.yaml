# @package _global_
# On a large catalogue, as accurate as plain in a fraction of the time. See docs/large-catalogues.md.
defaults:
  - override /pretrain@_global_.pretrain: cooccurrence
  - override /loss@_global_.loss: quick
  - override /optimizer@_global_.optimizer: row_adagrad

trainer:
  max_epochs: 3
  group_by: [session, topic]
