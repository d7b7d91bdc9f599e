"""Graph neural networks for session-based recommendation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sessgnn.api import create_model, fit, list_models, train
    from sessgnn.errors import SessgnnError
    from sessgnn.info import DatasetInfo
    from sessgnn.models import register_model
    from sessgnn.recommender import Recommender
    from sessgnn.report import load_results

__all__ = [
    "DatasetInfo",
    "Recommender",
    "SessgnnError",
    "create_model",
    "fit",
    "list_models",
    "load_results",
    "register_model",
    "train",
]

# Loaded on first use, so that the layers need only PyG and `--help` does not wait for torch.
_MODULE_OF = {
    "DatasetInfo": "sessgnn.info",
    "Recommender": "sessgnn.recommender",
    "SessgnnError": "sessgnn.errors",
    "create_model": "sessgnn.api",
    "fit": "sessgnn.api",
    "list_models": "sessgnn.api",
    "load_results": "sessgnn.report",
    "register_model": "sessgnn.models",
    "train": "sessgnn.api",
}
_SUBMODULES = ("datasets", "evaluation", "losses", "models", "nn", "transforms")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"sessgnn.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'sessgnn' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
