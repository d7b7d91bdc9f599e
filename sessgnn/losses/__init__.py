"""Losses over the whole catalogue. Each maps an ``Encoding`` and targets to a batch mean."""

from sessgnn.compute import Encoding
from sessgnn.losses.binary import BinaryLoss
from sessgnn.losses.softmax import SoftmaxLoss

__all__ = ["BinaryLoss", "Encoding", "SoftmaxLoss"]
