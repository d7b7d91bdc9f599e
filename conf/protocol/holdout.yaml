# Validate on the latest training sessions, pick the epoch there, and test once.
name: holdout
valid_fraction: 0.1
test: true # Turn off while tuning.
max_valid_scores: 1.0e+11 # Past this many examples times items, only the earliest validate.
