name: itemknn
