import argparse
import sys
from pathlib import Path

from sessgnn.errors import SessgnnError
from sessgnn.files import refuse_existing, staged
from sessgnn.gains import LIST_KINDS, RANK_KINDS, is_of_kind
from sessgnn.report import (
    FORMATS,
    breakdown_table,
    group_runs,
    load_runs,
    paper_table,
    render,
    summary_table,
)
from sessgnn.report.formats import one_line
from sessgnn.report.results import BREAKDOWNS

_FORMAT_OF = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".txt": "terminal"}


def run(arguments: list[str]) -> None:
    options = _parser().parse_args(arguments)

    names = (name.strip() for name in options.metrics.strip("[]").split(","))
    built_in = (*RANK_KINDS, *LIST_KINDS)
    metrics = list(
        dict.fromkeys(n.lower() if is_of_kind(n.lower(), *built_in) else n for n in names)
    )
    format_name = _format(options)
    runs = load_runs(options.folders)
    rows = group_runs(runs)
    only_validated = not any(run.metrics.get("test") for run in runs) and any(
        run.metrics.get("valid") for run in runs
    )
    split = options.split or ("valid" if only_validated else "test")

    if options.style == "paper":
        table = paper_table(rows, runs, split, metrics, options.by, options.against)
    elif options.by:
        table = breakdown_table(rows, runs, split, metrics, options.by, options.against)
    else:
        table = summary_table(rows, runs, split, metrics, options.against)
    text = render(table, format_name)
    if options.output:
        with staged(options.output) as draft:
            draft.write_text(text, encoding="utf-8")
    else:
        print(text, end="", flush=True)
    for note in table.notes:
        is_read_here = format_name == "terminal" and not options.output
        print(one_line(note), file=sys.stdout if is_read_here else sys.stderr)

    if options.plots:
        from sessgnn.report.plots import write_plots

        paths = write_plots(options.plots, rows, split, metrics[0], options.x, options.plot_format)
        print(f"Wrote {', '.join(map(str, paths))}", file=sys.stderr)


def _format(options: argparse.Namespace) -> str:
    output = options.output
    if output is None:
        return options.format or "terminal"
    refuse_existing(output, options.overwrite)
    if not options.format and output.suffix.lower() not in _FORMAT_OF:
        raise SessgnnError(f"{output}: end the name in {', '.join(_FORMAT_OF)}, or give --format.")
    return options.format or _FORMAT_OF[output.suffix.lower()]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sessgnn report",
        description="Compare training runs: a row for each setting, over its seeds.",
    )
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="DIR", help="a sweep, or any folder with runs")
    add("--split", choices=["test", "valid"], help="default: test, if any run has it")
    add("--metrics", default="hr@20,mrr@20", help="default: %(default)s; plots take the first")
    add(
        "--against",
        action="append",
        default=[],
        metavar="ROW",
        help="the row to test against: its number, or KEY=VALUE, which may repeat; default: each "
        "dataset's first",
    )
    add(
        "--by",
        choices=list(BREAKDOWNS),
        help="break the metrics down by the prefix's length, or by the target",
    )
    add(
        "--style",
        choices=["rows", "paper"],
        default="rows",
        help="paper: models down, datasets and metrics across, with marks and a gain row",
    )
    add("--format", choices=list(FORMATS), help="default: by the output's name")
    add("--output", type=Path, metavar="FILE", help="write the table here")
    add("--overwrite", action="store_true", help="replace an existing output")
    add("--plots", type=Path, metavar="DIR", help="also write plots here, replacing earlier ones")
    add("--plot-format", choices=["png", "pdf", "svg"], default="png")
    add("--x", metavar="KEY", help="the swept key to plot against")
    return parser
