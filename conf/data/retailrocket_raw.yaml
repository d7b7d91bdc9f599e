# Retailrocket's events.csv: views, cut into sessions, then filtered as in the papers.
defaults:
  - file
  - _self_

name: retailrocket_raw
events: [view]
procedure: papers
min_item_count: 5
test_days: 7
