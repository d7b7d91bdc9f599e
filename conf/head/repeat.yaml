# A learned bonus on the logits of the items that a session already holds.
name: repeat
hidden: 64
vectors: true # Also read the session's and the item's vector, not only recency and counts.
max_length: 500 # Latest clicks that it reads, so that a bot's session cannot exhaust memory.
