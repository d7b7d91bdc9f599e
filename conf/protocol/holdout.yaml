# Validate on the latest training sessions, pick the epoch there, and test once.
name: holdout
valid_fraction: 0.1
test: true # Turn off while tuning.
