_target_: sessgnn.losses.SoftmaxLoss
