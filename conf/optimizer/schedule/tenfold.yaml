# The schedule of the SGNN-HN authors' code.
name: step
epochs: 3
factor: 0.1
drops: 3
