# @package _global_
# Not the sharper scale that the model takes here when it ranks alone.
model:
  scale: 12.0
