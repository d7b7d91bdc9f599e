defaults:
  - _self_
  - override /recipe@_global_.recipe: quick
  # Without a warm-up, it can stay at chance on a small log.
  - override /optimizer/schedule@_global_.optimizer.schedule: warm

name: sasrec
