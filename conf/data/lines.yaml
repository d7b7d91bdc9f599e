# One session on each line, oldest first.
defaults:
  - file
  - _self_

name: lines
format: lines
