# Shares of all steps. Both 0 gives a constant rate.
name: linear
warmup: 0.02
decay: 0.6
