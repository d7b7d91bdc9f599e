# Sends the learning rate to the tracker.
learning_rate:
  _target_: lightning.pytorch.callbacks.LearningRateMonitor
