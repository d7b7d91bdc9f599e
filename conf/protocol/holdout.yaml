# Validate on the latest training sessions, pick the epoch there, and test once.
name: holdout
valid_fraction: 0.1
test: true # Turn off while tuning.
max_valid_scores: 1.0e+11 # Past this many examples times items, only the earliest validate.
exclude_seen: false # Never rank a session's own items, and score only targets that are new to it.
refit: false # After the test, fit again on every click, and save that model.
