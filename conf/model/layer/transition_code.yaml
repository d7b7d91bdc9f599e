# COTREC's layer as the authors' code normalises it.
name: transition
normalization: column
