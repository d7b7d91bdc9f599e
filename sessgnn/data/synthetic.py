from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeInt

from sessgnn.data.click_log import ClickLog

_SUCCESSORS = 3
_TEST_SHARE = 0.1
# Probabilities that a click follows the last click, follows the session's first, or is noise.
_MOVES = (0.6, 0.3, 0.1)


@dataclass(frozen=True)
class Synthetic:
    """Made-up sessions that a model can learn and popularity cannot.

    Each item has three successors, taken from permutations, so all items are equally popular. A
    click is a successor of the previous click, a successor of the session's first, or noise.
    """

    name: str
    num_items: Annotated[int, Field(ge=2, le=10_000_000)]
    num_sessions: Annotated[int, Field(ge=10, le=20_000_000)]
    seed: NonNegativeInt
    mean_length: Annotated[int, Field(ge=2, le=1000)] = 5
    root: str | None = None
    """Unused; lets one ``data.root`` serve a sweep that includes the demo."""

    def load(self) -> ClickLog:
        rng = np.random.default_rng(self.seed)
        successors = np.stack([rng.permutation(self.num_items) for _ in range(_SUCCESSORS)])
        lengths = 2 + rng.poisson(self.mean_length - 2, self.num_sessions)
        ends = lengths.cumsum()
        clicks = rng.integers(self.num_items, size=ends[-1])

        for step in range(1, lengths.max()):
            first = (ends - lengths)[lengths > step]
            here = first + step
            branch = rng.integers(_SUCCESSORS, size=here.size)
            options = [
                successors[branch, clicks[here - 1]],
                successors[branch, clicks[first]],
                clicks[here],
            ]
            clicks[here] = np.choose(rng.choice(len(_MOVES), here.size, p=_MOVES), options)

        cut = self.num_sessions - round(self.num_sessions * _TEST_SHARE)
        return ClickLog.from_flat("item-" + pl.Series(clicks).cast(pl.String), lengths, cut)
