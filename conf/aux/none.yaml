# No auxiliary loss.
