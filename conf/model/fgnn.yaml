name: fgnn
