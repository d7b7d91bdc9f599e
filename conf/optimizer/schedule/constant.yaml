name: step
epochs: 1
factor: 1.0
