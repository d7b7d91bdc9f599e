# When ranking, a logit gains weight * log(1 + share / floor), where share is the item's score in
# this counting baseline over the session's highest. The other keys are the baseline's.
name: stan
weight: 0.15
floor: 0.01
neighbours: 200
click_decay: 4.0
age_decay: 0.7
distance_decay: 20.0
