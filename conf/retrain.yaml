defaults:
  - runs
  - _self_
  - sessgnn_parts # See sessgnn/composition.py.
  - sessgnn_winner # See sessgnn/cli/retrain.py.
  - logger: csv
  - launcher: null

hydra:
  mode: MULTIRUN
  callbacks:
    sweep:
      _target_: sessgnn.cli.sweeps.SweepKeeper
  help:
    header: "sessgnn retrain SEARCH_DIR [KEY=VALUE]...: train the setting that was best on validation\n
      again, with protocol=full and seed=0,1,2, and test it."
