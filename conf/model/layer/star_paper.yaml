# The equations as printed in the paper.
defaults:
  - star
  - _self_

gate_sigmoid: false
