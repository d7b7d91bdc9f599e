# @package _global_
# The chosen model's default recipe, unchanged.
