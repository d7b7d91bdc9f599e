name: transition
