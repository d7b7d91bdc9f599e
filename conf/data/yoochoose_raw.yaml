# yoochoose-clicks.dat, prepared as in the papers.
defaults:
  - file
  - _self_

name: yoochoose_raw
columns: [session_id, timestamp, item_id, category]
procedure: papers
min_item_count: 5
test_days: 1
