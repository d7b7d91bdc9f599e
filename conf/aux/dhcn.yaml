mutual_information:
  _target_: sessgnn.losses.MutualInformationLoss
  weight: 1.0
