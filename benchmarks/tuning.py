"""Gives a model the same validation trials as every other, and then tests the best of them.

python -m benchmarks.tuning DIR DATA MODEL [OVERRIDE...]
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy import METRICS
from sessgnn.cli import main
from sessgnn.models import MODELS, SessionModel
from sessgnn.report import Run, load_runs

TRIALS = 12
_TESTED_ON = {"diginetica": ["diginetica", "retailrocket", "yoochoose1_64"]}
_DRAWN = re.compile(r"\d+\.\d{6,}(e-\d+)?")
_SHORT = ["protocol.test=false", "protocol.max_valid_scores=1e9", "trainer.max_epochs=1"]
_NEURAL_SEARCH = ["search=optimizer", "optimizer.row_factor=tag(log, interval(6.0, 96.0))"]
# A model's own optimiser outranks the recipe's, and this one's has no rate for rows to search.
_QUICK_OPTIMIZER = {"dhcn": ["optimizer=row_adagrad_no_l2"]}


def tune(folder: Path, data: str, model: str, overrides: Sequence[str] = ()) -> None:
    """The first trial is the model's defaults. The best has the highest sum of both metrics, as
    either alone would give up much of the other for a little of its own."""
    is_neural = issubclass(MODELS[model], SessionModel)
    common, trials = ["train", f"model={model}", *overrides], folder / "trials"
    quick = ["recipe=quick", *_QUICK_OPTIMIZER.get(model, [])] if is_neural else []
    trial = [*common, *quick, f"data={data}", *_SHORT]
    main([*trial, f"hydra.run.dir={trials / 'defaults'}"])
    search = _NEURAL_SEARCH if is_neural else [f"search={model}"]
    budget = [f"hydra.sweeper.n_trials={TRIALS - 1}", f"hydra.sweep.dir={trials / 'search'}"]
    main([*trial, *search, *budget])

    finished = filter(is_trial, load_runs([trials]))
    best = max(finished, key=lambda run: sum(run.metrics["valid"][name] for name in METRICS))
    for name in _TESTED_ON.get(data, [data]):
        tested = [f"data={name}", "protocol=full", f"hydra.run.dir={folder / name}"]
        main([*common, *recipe_of_trial(best), *tested])


def is_trial(run: Run) -> bool:
    return "trials" in run.folder.path.parts[-3:] and bool(run.metrics.get("valid"))


def recipe_of_trial(trial: Run) -> list[str]:
    """As overrides, with each drawn value rounded to two digits."""
    return [
        f"{key}={float(f'{float(value):.2g}') if _DRAWN.fullmatch(value) else value}"
        for key, value in trial.overrides.items()
        if key.startswith(("recipe", "model.", "optimizer", "trainer.shuffle"))
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("data")
    parser.add_argument("model", choices=list(MODELS))
    parser.add_argument("overrides", nargs="*")
    tune(**vars(parser.parse_args()))
