# Made-up clicks, for trying things offline. Its results say nothing about real data.
source: synthetic
name: synthetic-demo
num_items: 500
num_sessions: 20000
seed: 0
root: null
