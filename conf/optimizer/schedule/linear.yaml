# Shares of all steps.
name: linear
warmup: 0.02
decay: 0.6
