import shlex
from pathlib import Path

from sessgnn.cli.jobs import Config, run_jobs, write_config


def run(arguments: list[str]) -> None:
    run_jobs(_train, "train", arguments)


def _train(config: Config, folder: Path) -> None:
    from sessgnn.api import train_and_test
    from sessgnn.cli.display import show_data, show_metrics
    from sessgnn.data import build_source
    from sessgnn.files import write_json
    from sessgnn.training import Recipe

    recipe = Recipe.from_config({key: value for key, value in config.items() if key != "data"})
    source = build_source(config.get("data", {}))

    log = source.load()
    stats = log.stats()
    show_data(source.name, stats, log.report)
    print(
        f"Training {recipe.model['name']} on {recipe.device.type} in {recipe.precision_used}, "
        f"protocol {recipe.protocol.name}, seed {recipe.seed}",
        flush=True,
    )
    write_config(config, folder)
    recommender = train_and_test(recipe, source.name, log, stats, save_to=folder / "model")
    metrics, timing = recommender.metrics, recommender.metrics["timing"]
    write_json(folder / "metrics.json", metrics)

    show_metrics({split: metrics[split] for split in ("valid", "test")})
    example = ["sessgnn", "recommend", str(folder / "model"), *recommender.item_ids[:2]]
    print(
        f"Trained for {timing['train_seconds']:.0f} s at "
        f"{timing['train_examples_per_second']:,.0f} examples/s; kept epoch {metrics['epoch']}. "
        f"Saved in {folder}\nTry: {shlex.join(example)}"
    )
