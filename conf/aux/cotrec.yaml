sessions: 128 # These losses see only so many sessions of each batch; null gives them all.
contrast:
  _target_: sessgnn.losses.CoTrainingLoss
  weight: 0.3
divergence:
  _target_: sessgnn.losses.DivergenceLoss
  weight: 0.05
