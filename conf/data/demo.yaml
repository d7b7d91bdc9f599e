# Made-up clicks, for trying things offline. Its results say nothing about real data.
source: synthetic
name: synthetic-demo
num_items: 500
num_sessions: 20000
mean_length: 5
seed: 0
root: null
