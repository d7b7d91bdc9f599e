# The authors' weights go with sums over 100 sessions and ours with means, so ours are 100 times
# theirs.
contrast:
  _target_: sessgnn.losses.CoTrainingLoss
  weight: 1.0
  num_labels: 10
  hard_share: 0.1
  temperature: 0.2
  item_view_length: 10.0
divergence:
  _target_: sessgnn.losses.DivergenceLoss
  weight: 0.05 # Their 0.5 was tuned on a KL cut down to one item.
  epsilon: 0.2
