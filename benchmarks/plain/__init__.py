"""The models as a competent user would first write them: the speed baseline, and the tests'
independent reference. Nothing here imports ``sessgnn``, and nothing is slowed on purpose."""

from typing import Any

from benchmarks.plain.sgnn_hn import PlainSGNNHN
from benchmarks.plain.two_view import PlainTwoView, Sessions

PlainModel = PlainSGNNHN | PlainTwoView


def build_plain(
    train: Sessions, num_items: int, model: dict[str, Any], aux: dict[str, Any]
) -> PlainModel:
    """The plain twin of what the configs ``model`` and ``aux`` describe."""
    if model["name"] == "sgnn_hn":
        return PlainSGNNHN(num_items, **{key: model[key] for key in model if key != "name"})
    return PlainTwoView(train, num_items, model, aux)
