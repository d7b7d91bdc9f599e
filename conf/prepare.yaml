defaults:
  - runs
  - _self_
  - data: demo
  - protocol: holdout

hydra:
  help:
    header: "sessgnn prepare data=NAME [KEY=VALUE]...: show and write what training would see."
