"""Recommendation losses over the catalogue or a sample, and auxiliary losses between two views."""

from sessgnn.compute import Bonus, Encoding, Views
from sessgnn.losses.binary import BinaryLoss
from sessgnn.losses.co_training import CoTrainingLoss
from sessgnn.losses.divergence import DivergenceLoss
from sessgnn.losses.masking import MaskingLoss
from sessgnn.losses.mutual_information import MutualInformationLoss
from sessgnn.losses.objective import Objective
from sessgnn.losses.sampled_softmax import Sample, SampledSoftmaxLoss
from sessgnn.losses.softmax import SoftmaxLoss

__all__ = [
    "BinaryLoss",
    "Bonus",
    "CoTrainingLoss",
    "DivergenceLoss",
    "Encoding",
    "MaskingLoss",
    "MutualInformationLoss",
    "Objective",
    "Sample",
    "SampledSoftmaxLoss",
    "SoftmaxLoss",
    "Views",
]
