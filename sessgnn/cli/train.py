import logging
import shlex
import warnings
from dataclasses import asdict
from pathlib import Path
from time import perf_counter

from sessgnn.cli.jobs import Config, run_jobs, write_config


def run(arguments: list[str]) -> None:
    run_jobs(_train, "train", arguments)


def _train(config: Config, folder: Path) -> None:
    from sessgnn.cli.display import show_data, show_metrics
    from sessgnn.data import build_source
    from sessgnn.files import write_json
    from sessgnn.recommender import Recommender, TrainedModel
    from sessgnn.training import Recipe, fit

    recipe = Recipe.from_config({key: value for key, value in config.items() if key != "data"})
    source = build_source(config.get("data", {}))
    _quieten_lightning()

    log = source.load()
    stats = log.stats()
    show_data(source.name, stats)
    precision = "bf16" if recipe.uses_bf16 else "fp32"
    print(
        f"Training {recipe.model['name']} on {recipe.device.type} in {precision}, "
        f"protocol {recipe.protocol.name}, seed {recipe.seed}",
        flush=True,
    )
    write_config(config, folder)
    fitted = fit(recipe, log)

    trained_on = {"name": source.name, "fingerprint": stats["fingerprint"]}
    recommender = Recommender(
        TrainedModel(fitted.model, recipe.model, fitted.item_ids, fitted.popularity, trained_on)
    )
    recommender.save(folder / "model")
    started = perf_counter()
    test = recommender.evaluate(log, recipe.eval_batch_size) if recipe.protocol.test else {}
    results = {"valid": fitted.chosen.valid, "test": test}
    timing = {
        "train_seconds": fitted.train_seconds,
        "train_examples_per_second": fitted.examples_per_second,
        "test_seconds": perf_counter() - started if test else 0.0,
        "device": recipe.device.type,
        "precision": precision,
    }
    history = [asdict(epoch) for epoch in fitted.history]
    write_json(
        folder / "metrics.json",
        {
            **results,
            "data": stats,
            "timing": timing,
            "epoch": fitted.chosen.epoch,
            "history": history,
        },
    )

    show_metrics(results)
    print(
        f"Trained for {fitted.train_seconds:.0f} s at {fitted.examples_per_second:,.0f} "
        f"examples/s; kept epoch {fitted.chosen.epoch}. Saved in {folder}\n"
        f"Try: {shlex.join(['sessgnn', 'recommend', str(folder / 'model'), *fitted.item_ids[:2]])}"
    )


def _quieten_lightning() -> None:
    """Its banners and tips repeat what the command says, for every job."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*", module="lightning")
