"""`recommend` and `recommend_batch` on Diginetica, beside a bare product and top-k."""

from collections.abc import Callable
from time import perf_counter

import torch

from benchmarks.contenders import load
from benchmarks.results import Rows
from benchmarks.timing import Contender, race
from sessgnn.api import Experiment, compose_config

_SINGLE_CALLS, _BATCHED = 1000, 10_000
# Small enough for the allocator to reuse the scores' memory, which is the bare product's best case.
_BARE_BATCH = 128


def rate(count: int, work: Callable[[], object]) -> Contender:
    def run() -> float:
        started = perf_counter()
        work()
        return count / (perf_counter() - started)

    return run


def measure(rounds: int) -> Rows:
    log = load("data=diginetica")
    config = compose_config("protocol=full", "protocol.test=false", "trainer.max_steps=1")
    recommender = Experiment.from_config(config).run(log, log.stats())
    ids = recommender.item_ids
    test = log.examples("test", ids)
    data = test.select(torch.arange(len(test))[:_BATCHED]).to_data()
    sessions = [[ids[code] for code in part] for part in data.clicks.split(data.length.tolist())]
    few = sessions[:_SINGLE_CALLS]
    items = torch.from_numpy(recommender.item_vectors())
    queries = torch.from_numpy(recommender.session_vectors(sessions))

    def bare(rows: torch.Tensor, size: int) -> None:
        for batch in rows.split(size):
            (batch @ items.T).topk(20)

    contenders = {
        "bare, single": rate(len(few), lambda: bare(queries[: len(few)], 1)),
        "recommend": rate(len(few), lambda: [recommender.recommend(s) for s in few]),
        "bare, batched": rate(len(sessions), lambda: bare(queries, _BARE_BATCH)),
        "recommend_batch": rate(len(sessions), lambda: recommender.recommend_batch(sessions)),
    }
    rates = race(contenders, rounds)
    return [
        {
            "Call": f"`{name}`",
            "Sessions/s": rates[name],
            "Bare": rates[baseline],
            "Cost against bare": rates[baseline] / rates[name],
        }
        for name, baseline in (("recommend", "bare, single"), ("recommend_batch", "bare, batched"))
    ]
