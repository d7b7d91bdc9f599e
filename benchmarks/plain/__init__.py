"""The models as a competent user would first write them: the speed baseline, and the tests'
independent reference. Nothing here imports ``sessgnn``, and nothing is slowed on purpose."""

from typing import Any

from benchmarks.plain.sgnn_hn import PlainSGNNHN

PlainModel = PlainSGNNHN


def build_plain(config: dict[str, Any], num_items: int) -> PlainModel:
    """The plain twin of the model that a ``model`` config describes."""
    options = {key: value for key, value in config.items() if key != "name"}
    return PlainSGNNHN(num_items, **options)
