# Train a fixed schedule on all training sessions, and test once.
name: full
valid_fraction: 0.0
test: true
exclude_seen: false # Never rank a session's own items, and score only targets that are new to it.
refit: false # After the test, fit again on every click, and save that model.
