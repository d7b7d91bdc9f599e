# Train a fixed schedule on all training sessions, and test once.
name: full
valid_fraction: 0.0
test: true
