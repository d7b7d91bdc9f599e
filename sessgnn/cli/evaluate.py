import argparse
from functools import partial
from pathlib import Path

from sessgnn.cli.jobs import run_jobs
from sessgnn.cli.main import add_trusted
from sessgnn.errors import SessgnnError
from sessgnn.files import write_json
from sessgnn.runs import Config, RunFolder


def run(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("sessgnn evaluate", add_help=False, allow_abbrev=False)
    add_trusted(parser)
    flags, arguments = parser.parse_known_args(arguments)
    # The path stays outside Hydra's grammar, in which sweep folders' "=" and "," have meanings.
    model = Path(arguments[0]) if arguments else Path()
    if arguments and arguments[0] in ("-h", "--help"):
        overrides = ["--help", "data=demo"]  # Hydra shows help only for a whole config.
    elif arguments and (model.exists() or "=" not in arguments[0]):
        overrides = arguments[1:]
    else:
        raise SessgnnError("Name a saved model first: sessgnn evaluate RUN/model data=NAME")
    run_jobs(partial(_evaluate, model, flags.trusted), "evaluate", overrides)


def _evaluate(model: Path, trusted: list[str], config: Config, folder: Path) -> None:
    from sessgnn.cli.display import show_data, show_metrics
    from sessgnn.compute import pick_device
    from sessgnn.data import build_source
    from sessgnn.options import build
    from sessgnn.recommender import Recommender
    from sessgnn.recommender.scoring import ScoringSettings, score, unmet_sessions

    RunFolder(folder).refuse_any()
    options = dict(config)
    source = build_source(options.pop("data"))
    settings = build(ScoringSettings, options)
    evaluator = settings.evaluator
    recommender = Recommender.load(model, pick_device(settings.accelerator), trusted)

    log = unmet_sessions(source, recommender.trained)
    stats = log.stats()
    show_data(source.name, stats, log.report)
    metrics = score(recommender, log, evaluator) | {"data": stats, "model": str(model.absolute())}
    RunFolder(folder).write_config(config)
    write_json(RunFolder(folder).metrics, metrics)
    show_metrics(metrics)
    print(f"Saved in {folder}")
