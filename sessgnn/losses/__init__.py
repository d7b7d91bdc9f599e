"""Recommendation losses over the catalogue or a sample of it, and auxiliary losses."""

from sessgnn.compute import Bonus, Encoding, Intents
from sessgnn.losses.binary import BinaryLoss
from sessgnn.losses.co_training import CoTrainingLoss
from sessgnn.losses.contrastive import ContrastiveLoss
from sessgnn.losses.divergence import DivergenceLoss
from sessgnn.losses.masking import MaskingLoss
from sessgnn.losses.mutual_information import MutualInformationLoss
from sessgnn.losses.objective import Objective
from sessgnn.losses.sampled_softmax import Sample, SampledSoftmaxLoss, auto_softmax, quick_softmax
from sessgnn.losses.softmax import SoftmaxLoss

__all__ = [
    "BinaryLoss",
    "Bonus",
    "CoTrainingLoss",
    "ContrastiveLoss",
    "DivergenceLoss",
    "Encoding",
    "Intents",
    "MaskingLoss",
    "MutualInformationLoss",
    "Objective",
    "Sample",
    "SampledSoftmaxLoss",
    "SoftmaxLoss",
    "auto_softmax",
    "quick_softmax",
]
