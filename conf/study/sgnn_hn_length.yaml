# @package _global_
# Short against long sessions. Report it with --by length.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: sgnn_hn,niser,srgnn
