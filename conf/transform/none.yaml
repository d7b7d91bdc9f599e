# The model's own graph, unchanged.
