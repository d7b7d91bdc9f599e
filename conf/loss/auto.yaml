# The full softmax, or above loss.sample_above items the sampled one.
_target_: sessgnn.losses.auto_softmax
