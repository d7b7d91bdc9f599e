masking:
  _target_: sessgnn.losses.MaskingLoss
  weight: 0.1
