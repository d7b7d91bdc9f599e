# RecBole .inter files, of interactions or of prefix lists.
defaults:
  - file
  - _self_

name: recbole
format: table
