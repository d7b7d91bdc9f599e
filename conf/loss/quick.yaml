# As auto, but it samples from a smaller catalogue on, and fewer items.
_target_: sessgnn.losses.quick_softmax
