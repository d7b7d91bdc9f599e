name: vsknn
