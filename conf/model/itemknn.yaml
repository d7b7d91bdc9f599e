name: itemknn
neighbours: 100
shrinkage: 20.0
max_length: 200
