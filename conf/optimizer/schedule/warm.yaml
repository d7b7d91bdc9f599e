# As step, after a warm-up.
name: step
warmup: 0.1
