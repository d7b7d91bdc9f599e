"""Models: short compositions of layers, and counting baselines."""

from sessgnn.models.base import Model, SessionModel
from sessgnn.models.blend import Blend, network_of
from sessgnn.models.counting import CountingModel
from sessgnn.models.embedding import EmbeddingModel
from sessgnn.models.registry import MODELS, build_model, find_model, model_names, register_model
from sessgnn.models.sgnn_hn import SGNNHN
from sessgnn.models.two_view import COTREC, DHCN

__all__ = [
    "COTREC",
    "DHCN",
    "MODELS",
    "SGNNHN",
    "Blend",
    "CountingModel",
    "EmbeddingModel",
    "Model",
    "SessionModel",
    "build_model",
    "find_model",
    "model_names",
    "network_of",
    "register_model",
]
