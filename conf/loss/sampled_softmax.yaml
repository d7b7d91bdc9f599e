_target_: sessgnn.losses.SampledSoftmaxLoss
negatives: 4096 # Drawn for each batch, beside its own clicks and targets.
power: 0.5 # An item's chance goes with its clicks to this power.
