"""Faults in a user's model that would give wrong figures with no error."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import torch
from torch import Tensor

from sessgnn.errors import SessgnnError
from sessgnn.info import DatasetInfo
from sessgnn.models.base import Model
from sessgnn.models.registry import load_model
from sessgnn.models.rerank import Prefixes, Reranked
from sessgnn.models.state import state_of
from sessgnn.transforms import SessionData

_ITEMS_COMPARED = 10_000


def check_independence(model: Model, info: DatasetInfo, sessions: SessionData) -> None:
    """A longer prefix of a session, which holds its answer, is often in the same batch."""
    together = _scores(model, info, sessions)
    if not _is_close(_scores(model, info, sessions), together):
        raise SessgnnError(
            "The model gives the same sessions other scores each time, so no figure could be "
            "repeated. Draw random numbers only while self.training; a transform that does must be "
            "a torch.nn.Module, to have that flag."
        )
    fault = SessgnnError(
        "The model's scores for a session change with the other sessions in its batch, which can "
        "leak answers into the metrics. Check that it offsets each session's rows, passes "
        "graph.batch to every layer that pools or normalises, and caches no batch's graph; and "
        "that encode_clicks, if it has one, reads no later click."
    )
    rows = torch.arange(len(together)).split(1)
    try:
        alone = torch.cat([_scores(model, info, sessions.select_sessions(row)) for row in rows])
    except (IndexError, RuntimeError) as error:
        raise fault from error
    if not _is_close(alone, together):
        raise fault


@torch.no_grad()
def check_signals(model: Reranked, sessions: SessionData) -> None:
    """Each must describe a candidate the same, whatever the batch and the other candidates."""
    items = torch.arange(7).repeat(len(sessions.length), 1) % model.num_items
    items[:, 0] = sessions.clicks[sessions.length.cumsum(0) - 1]
    for name, signal in model.parts.items():
        together, shape = signal.eval()(Prefixes(sessions), items), (*items.shape, signal.width)
        if together.shape != shape:
            raise SessgnnError(
                f"'rerank.{name}' must return {list(shape)}, for sessions, candidates and its "
                f"width, and not {list(together.shape)}."
            )
        rows = torch.arange(len(items)).split(1)
        alone = [signal(Prefixes(sessions.select_sessions(row)), items[row, :3]) for row in rows]
        if not _is_close(torch.cat(alone).float(), together[:, :3].float()):
            raise SessgnnError(
                f"What 'rerank.{name}' says of a candidate changes with the other candidates or "
                "the other sessions in its batch, which can leak answers into the metrics."
            )


def check_reloading(
    model: Model, config: Mapping[str, Any], info: DatasetInfo, sessions: SessionData | None = None
) -> None:
    if sessions is None:  # Items are numbered by their first click, so training saw such moves.
        sessions = SessionData(clicks=torch.arange(9) % info.num_items, length=torch.tensor([2, 7]))
    expected = _scores(model, info, sessions)
    advice = (
        "Keep whatever observe() or training computes in a parameter or a buffer "
        "(self.register_buffer): other attributes are not saved."
    )
    try:
        found = _scores(load_model(config, info, state_of(model)), info, sessions)
    except Exception as error:
        raise SessgnnError(f"The model would not work once loaded ({error}). {advice}") from error
    if not _is_close(found, expected):
        raise SessgnnError(f"The model would give other scores once loaded. {advice}")


def _scores(model: Model, info: DatasetInfo, sessions: SessionData) -> Tensor:
    return model.scorer()(copy(sessions))(slice(0, min(info.num_items, _ITEMS_COMPARED))).cpu()


def _is_close(found: Tensor, expected: Tensor) -> bool:
    tolerance = 1e-3 * float(expected.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(found, expected, rtol=0, atol=tolerance, equal_nan=True)
