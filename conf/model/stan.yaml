name: stan
neighbours: 200
sample: 500
max_length: 50
click_decay: 2.5
age_decay: 1.0
distance_decay: 5.0
