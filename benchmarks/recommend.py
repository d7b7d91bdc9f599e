"""Times `recommend` and `recommend_batch` beside a bare product and top-k over the catalogue.

python -m benchmarks.recommend RUN/model --output benchmarks/results/recommend.json
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import torch

from benchmarks.timing import Contender, machine, race
from sessgnn import Recommender
from sessgnn.api import compose_config
from sessgnn.data import build_source
from sessgnn.files import write_json

_SINGLE_CALLS, _BATCHED = 1000, 10_000
# Small enough for the allocator to reuse the scores' memory, which is the bare product's best case.
_BARE_BATCH = 128


def rate(count: int, work: Callable[[], object]) -> Contender:
    def run() -> float:
        started = perf_counter()
        work()
        return count / (perf_counter() - started)

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on --data")
    parser.add_argument("--data", default="diginetica")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--output", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()

    recommender = Recommender.load(options.model)
    ids = recommender.item_ids
    test = build_source(compose_config(f"data={options.data}")["data"]).load().examples("test", ids)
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
    print(", ".join(contenders))
    rates = race(contenders, options.rounds)
    results = {
        name: {
            "sessions_per_second": round(rates[name]),
            "bare_sessions_per_second": round(rates[baseline]),
            "times_bare_cost": round(rates[baseline] / rates[name], 2),
        }
        for name, baseline in (("recommend", "bare, single"), ("recommend_batch", "bare, batched"))
    }
    print(*(f"{name}: {row}" for name, row in results.items()), sep="\n")
    if options.output:
        write_json(options.output, {"data": options.data, "machine": machine(), "results": results})


if __name__ == "__main__":
    main()
