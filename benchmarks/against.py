"""Times every default recipe here and in another checkout of sessgnn, in turns.

python -m benchmarks.against CHECKOUT
"""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.results import REPOSITORY, markdown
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
        command, pipe = [sys.executable, "-c", _WORKER, f"data={options.data}"], subprocess.PIPE
        workers = [
            stack.enter_context(subprocess.Popen(command, 1, None, pipe, pipe, cwd=tree, text=True))
            for tree in (options.checkout, REPOSITORY)
        ]
        for run in options.runs:
            for worker in workers:
                _rate(worker, f"{run} trainer.max_steps=2")  # To warm up.
            line = f"{run} trainer.max_steps={options.steps}"
            rounds = [[_rate(worker, line) for worker in workers] for _ in range(options.rounds)]
            there, here = zip(*rounds, strict=True)
            rates = {"There": median(there), "Here": median(here)}
            spread = (max(there) - min(there)) / median(there)
            change = 100 * (rates["Here"] / rates["There"] - 1)
            rows.append({"Run": run, **rates, "Change, %": change, "Spread, %": 100 * spread})
            print(rows[-1], file=sys.stderr, flush=True)
    print(markdown(rows))


def _rate(worker: subprocess.Popen[str], line: str) -> float:
    assert worker.stdin is not None and worker.stdout is not None
    print(line, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


if __name__ == "__main__":
    main()
