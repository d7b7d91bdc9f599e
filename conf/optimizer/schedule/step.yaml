# Halves the rate after each of the first three epochs.
name: step
