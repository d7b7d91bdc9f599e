defaults:
  - adam
  - _self_

name: adamw
weight_decay: 0.1 # Decoupled, so on another scale than Adam's.
