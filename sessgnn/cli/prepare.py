from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sessgnn.cli.jobs import run_jobs
from sessgnn.files import staged, write_json
from sessgnn.runs import Config, RunFolder


def run(arguments: list[str]) -> None:
    run_jobs(_prepare, "prepare", arguments)


def _prepare(config: Config, folder: Path) -> None:
    from sessgnn.cli.display import show_data
    from sessgnn.data import ProtocolSettings, build_source
    from sessgnn.options import build, check_names

    RunFolder(folder).refuse_any()
    check_names(config, ["data", "protocol"])
    protocol = build(ProtocolSettings, config.get("protocol", {}), "protocol")
    source = build_source(config.get("data", {}))

    log = source.load().hold_out(protocol.valid_fraction)
    with ThreadPoolExecutor(1) as pool, staged(folder / "clicks.parquet") as draft:
        counted = pool.submit(log.stats)
        log.clicks.cast({"split": str}).write_parquet(draft, compression="lz4", statistics=False)
    stats = counted.result()
    show_data(source.name, stats, log.report, in_full=True)
    RunFolder(folder).write_config(config)
    write_json(folder / "stats.json", stats)
    print(f"Wrote clicks.parquet and stats.json in {folder}")
