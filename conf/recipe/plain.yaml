# @package _global_
# Adam and the full softmax, from random weights, on batches of unrelated examples.
