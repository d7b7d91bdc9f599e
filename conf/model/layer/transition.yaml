name: transition
normalization: row # row as in the paper, or column as in the authors' code
