name: step
epochs: 3
factor: 0.1
