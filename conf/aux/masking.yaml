sessions: null
masking:
  _target_: sessgnn.losses.MaskingLoss
  weight: 0.1
  rate: 0.3
  temperature: 0.2
