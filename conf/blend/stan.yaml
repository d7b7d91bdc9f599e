# When ranking, a logit gains weight * log(1 + share / floor), where share is the item's score in
# this baseline over the session's highest.
name: stan
weight: 0.15
floor: 0.01
count_weight: 0.0 # Times an item's clicks in the session, over the most clicked item's.
# The baseline's own options.
click_decay: 4.0
age_decay: 0.7
distance_decay: 20.0
