# A learned bonus on the logits of the items that a session already holds.
name: repeat
