"""Builds the objective from the config groups ``loss`` and ``aux``."""

import math
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt
from torch.nn import Module

from sessgnn.errors import SessgnnError
from sessgnn.losses import Objective, SampledSoftmaxLoss
from sessgnn.options import build


def build_objective(
    loss: Mapping[str, Any], aux: Mapping[str, Any], num_items: int, processes: int
) -> Objective:
    """In ``aux``, each mapping is a loss with a ``weight``; the other entries are settings."""
    terms = {name: term for name, term in aux.items() if isinstance(term, Mapping)}
    settings = {name: value for name, value in aux.items() if name not in terms}
    auxiliary = {name: _build_term(term, f"aux.{name}") for name, term in terms.items()}
    sessions = build(_sessions, settings, "aux")
    options = dict(loss)
    limit = build(_limit, {"sample_above": options.pop("sample_above", None)}, "loss")
    main = _build_loss(options, "loss")
    if limit is not None and num_items > limit:
        main = SampledSoftmaxLoss()
    return Objective(main, auxiliary, sessions and math.ceil(sessions / processes))


def _build_term(config: Mapping[str, Any], group: str) -> tuple[float, Module]:
    options = dict(config)
    weight = build(_weight, {"weight": options.pop("weight", None)}, group)
    return weight, _build_loss(options, group)


def _build_loss(config: Mapping[str, Any], group: str) -> Module:
    options = dict(config)
    target = options.pop("_target_", None)
    try:
        loss_class = resolve_name(str(target))
    except (ImportError, AttributeError, ValueError) as error:
        raise SessgnnError(f"Bad option '{group}._target_={target}': {error}.") from None
    return build(loss_class, options, group)


def _sessions(sessions: PositiveInt | None = None) -> int | None:
    return sessions


def _limit(sample_above: PositiveInt | None) -> int | None:
    return sample_above


def _weight(weight: NonNegativeFloat) -> float:
    return weight
