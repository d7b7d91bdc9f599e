# DIGINETICA's train-item-views.csv, prepared as in the papers.
defaults:
  - file
  - _self_

name: diginetica_raw
procedure: papers
min_item_count: 5
test_days: 7
