name: sr
neighbours: 100
window: 10
