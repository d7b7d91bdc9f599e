"""Models: short compositions of layers, and non-neural baselines."""

from sessgnn.models.base import Model, SessionModel
from sessgnn.models.blend import Blend
from sessgnn.models.causal import CausalModel
from sessgnn.models.counting import CountingModel
from sessgnn.models.embedding import EmbeddingModel
from sessgnn.models.layers import Layer, apply_layers, make_layer
from sessgnn.models.registry import MODELS, build_model, model_names, register_model
from sessgnn.models.rerank import Prefixes, Reranked, Signal
from sessgnn.models.scoring import BatchScores, Scorer
from sessgnn.models.sgnn_hn import SGNNHN
from sessgnn.models.two_view import COTREC, DHCN

__all__ = [
    "COTREC",
    "DHCN",
    "MODELS",
    "SGNNHN",
    "BatchScores",
    "Blend",
    "CausalModel",
    "CountingModel",
    "EmbeddingModel",
    "Layer",
    "Model",
    "Prefixes",
    "Reranked",
    "Scorer",
    "SessionModel",
    "Signal",
    "apply_layers",
    "build_model",
    "make_layer",
    "model_names",
    "register_model",
]
