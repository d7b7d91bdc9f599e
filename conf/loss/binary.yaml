_target_: sessgnn.losses.BinaryLoss
