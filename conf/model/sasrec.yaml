defaults:
  - _self_
  # Without a warm-up, it can stay at chance on a small log.
  - override /optimizer@_global_.optimizer: adam_warm

name: sasrec
