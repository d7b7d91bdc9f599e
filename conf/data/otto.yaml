# OTTO's JSON Lines.
defaults:
  - file
  - _self_

name: otto
format: jsonl
events: [clicks]
