# The authors' weight goes with a sum over 100 sessions and ours with a mean, so ours is 100 times
# theirs.
mutual_information:
  _target_: sessgnn.losses.MutualInformationLoss
  weight: 1.0
