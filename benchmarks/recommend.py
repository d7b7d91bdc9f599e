"""One `recommend` call, and `recommend_batch`, with SGNN-HN."""

from time import perf_counter

import numpy as np

from benchmarks.contenders import load
from benchmarks.results import Rows
from sessgnn import Recommender
from sessgnn.api import Experiment, compose_config
from sessgnn.data import ClickLog

_CALLS, _WARM_UP = 500, 50
_DATA = (["data=diginetica"], ["data.num_items=1050000", "data.num_sessions=700000"])
_UNTRAINED = ["protocol=full", "protocol.test=false", "trainer.max_steps=1", "recipe=plain"]


def measure(rounds: int) -> Rows:
    rows: Rows = []
    for data in _DATA:
        log = load(*data)
        recommender = Experiment.from_config(compose_config(*_UNTRAINED)).run(log, log.stats())
        rows.append({"Items": len(recommender.item_ids), **serving_speed(recommender, log)})
    return rows


def serving_speed(recommender: Recommender, log: ClickLog) -> dict[str, float]:
    """On the first histories of the test."""
    ids, seconds = recommender.item_ids, []
    data = log.examples("test", ids).select(slice(_CALLS)).to_data()
    sessions = [[ids[code] for code in part] for part in data.clicks.split(data.length.tolist())]
    for session in sessions[:_WARM_UP] + sessions:
        started = perf_counter()
        recommender.recommend(session)
        seconds.append(perf_counter() - started)
    started = perf_counter()
    recommender.recommend_batch(sessions)
    rate = len(sessions) / (perf_counter() - started)
    p50, p90 = 1000 * np.percentile(seconds[_WARM_UP:], [50, 90])
    return {"p50, ms": p50, "p90, ms": p90, "Sessions/s in batches": rate}
