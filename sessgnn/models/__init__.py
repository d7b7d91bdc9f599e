"""Models: short compositions of layers, built from a registry name and JSON arguments."""

from collections.abc import Mapping
from typing import Any

from sessgnn.models.base import SessionModel
from sessgnn.models.sgnn_hn import SGNNHN
from sessgnn.models.two_view import COTREC, DHCN
from sessgnn.options import build, look_up

__all__ = ["COTREC", "DHCN", "MODELS", "SGNNHN", "SessionModel", "build_model"]

MODELS: dict[str, type[SessionModel]] = {"sgnn_hn": SGNNHN, "cotrec": COTREC, "dhcn": DHCN}


def build_model(config: Mapping[str, Any], num_items: int) -> SessionModel:
    """Builds the model that ``config["name"]`` names, with the other entries as its arguments."""
    model_class, options = look_up(MODELS, config, "model")
    return build(model_class, options, "model", num_items=num_items)
