_target_: sessgnn.losses.SampledSoftmaxLoss
