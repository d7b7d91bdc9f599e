# Lightning callbacks go here, each as `NAME: {_target_: ...}`.
