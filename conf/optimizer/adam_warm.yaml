defaults:
  - adam
  - _self_
  - override schedule: warm
