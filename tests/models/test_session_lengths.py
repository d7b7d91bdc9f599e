"""Every model learns on short and on long sessions, with its default recipe."""

import numpy as np
import pytest

from sessgnn.api import Experiment, compose_config
from sessgnn.data import ClickLog
from sessgnn.models import MODELS

ITEMS, CLICKS = 500, 8000


def hit_rate(name, length, shortest_step):
    """A click is up to two items on from the last, or one time in five any item."""
    rng = np.random.default_rng(0)
    steps = rng.integers(shortest_step, 3, (CLICKS // length, length))
    steps += (rng.random(steps.shape) < 0.2) * rng.integers(ITEMS, size=steps.shape)
    steps[:, 0] = rng.integers(ITEMS, size=len(steps))
    sessions = (steps.cumsum(1) % ITEMS).tolist()
    log = ClickLog.from_lists(sessions[: len(steps) * 9 // 10], sessions[len(steps) * 9 // 10 :])
    options = [f"model={name}", "protocol=full", "trainer.max_epochs=1", "trainer.progress=false"]
    experiment = Experiment.from_config(compose_config(*options))
    return experiment.run(log, log.stats()).metrics["test"]["hr@20"]


# The other three learn nothing of what follows what. Chance is 0.04, the session's own items give
# 0.27, and the most that can be known is 0.81.
@pytest.mark.parametrize("name", [n for n in MODELS if n not in ("pop", "spop", "recent")])
@pytest.mark.parametrize("length", [5, 60, 200])
def test_it_learns(name, length):
    assert hit_rate(name, length, shortest_step=0) > 0.35


def test_sasrec_learns_where_no_click_repeats():
    assert hit_rate("sasrec", 5, shortest_step=1) > 5 * 0.04
