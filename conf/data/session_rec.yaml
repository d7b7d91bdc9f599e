# session-rec's TSV files; give the second as data.test_path.
defaults:
  - file
  - _self_

name: session_rec
format: table
keep: [duplicate, bot] # A published split stays as it is.
