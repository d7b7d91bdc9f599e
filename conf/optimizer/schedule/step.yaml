# The rate holds within an epoch. In time order, one that fell to 0 would skip the latest examples.
name: step
epochs: 1
factor: 0.5
