# The encoder's logits, unchanged.
