sessions: 128 # These losses see only so many sessions of each batch; null gives them all.
contrast:
  _target_: sessgnn.losses.CoTrainingLoss
  weight: 0.3
  num_labels: 10
  hard_share: 0.1
  temperature: 0.2
  item_view_length: 1.0
divergence:
  _target_: sessgnn.losses.DivergenceLoss
  weight: 0.05
  epsilon: 0.2
