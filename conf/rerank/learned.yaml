# A ranker that learns from held-out sessions puts the best candidates in a new order. Each mapping
# is a signal that it reads; null takes one out.
name: learned
repeats: {name: repeats}
transitions: {name: transitions}
triples: {name: triples}
popularity: {name: trends}
item_features: {name: item_likeness}
click_features: {name: click_details}
