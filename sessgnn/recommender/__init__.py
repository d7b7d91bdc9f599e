"""Saved models: raw ids in and out. Imports neither Lightning nor Hydra."""

from sessgnn.recommender.recommender import Recommendation, Recommender
from sessgnn.recommender.storage import FORMAT_VERSION, TrainedModel

__all__ = ["FORMAT_VERSION", "Recommendation", "Recommender", "TrainedModel"]
