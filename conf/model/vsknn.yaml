name: vsknn
neighbours: 100
sample: 500
max_length: 50
idf: true
