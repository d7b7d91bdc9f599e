name: step
factor: 1.0
