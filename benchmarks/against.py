"""Times every default recipe here and in another checkout of sessgnn, in turns.

python -m benchmarks.against CHECKOUT
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.processes import Worker
from benchmarks.results import REPOSITORY, markdown, save
from sessgnn import list_models

# Run in each tree, with that tree's own sessgnn, conf and benchmarks.
_WORKER = """
import sys, conf
sys.modules["sessgnn.conf"] = conf
from benchmarks.contenders import load, recipe_of
from sessgnn.training import fit
log = load(sys.argv[1])
for line in sys.stdin:
    print(fit(recipe_of(sys.argv[1], *line.split()), log).examples_per_second, flush=True)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--data", default="diginetica")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=5)
    runs = [f"model={name}" for name in list_models()]
    parser.add_argument("--runs", nargs="+", default=runs)
    options, rows = parser.parse_args(), []

    with ExitStack() as stack:
        command = [sys.executable, "-c", _WORKER, f"data={options.data}"]
        trees = (options.checkout, REPOSITORY)
        workers = [stack.enter_context(Worker(command, tree)) for tree in trees]
        for run in options.runs:
            for worker in workers:
                worker.ask(f"{run} trainer.max_steps=2")  # To warm up.
            line = f"{run} trainer.max_steps={options.steps}"
            rounds = [[worker.ask(line) for worker in workers] for _ in range(options.rounds)]
            there, here = map(median, zip(*rounds, strict=True))
            rows.append({"Run": f"`{run}`", "There": there, "Here": here, "Ratio": here / there})
            print(rows[-1], file=sys.stderr, flush=True)
    save(f"against_{options.data}", rows)
    print(markdown(rows))


if __name__ == "__main__":
    main()
