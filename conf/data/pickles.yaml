# A folder of SR-GNN style pickles: test.txt, and all_train_seq.txt or train.txt.
defaults:
  - file
  - _self_

name: pickles
format: pickles
drop_unknown_test_items: false
