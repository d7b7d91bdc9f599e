# The full softmax, or with more items than this the sampled one.
_target_: sessgnn.losses.SoftmaxLoss
sample_above: 200000
