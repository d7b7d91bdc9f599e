import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sessgnn.cli.main import add_trusted
from sessgnn.errors import SessgnnError

if TYPE_CHECKING:
    from sessgnn.recommender import Recommendation, Recommender

_ROWS_AT_A_TIME = 200_000


def run(arguments: list[str]) -> None:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if (options.input is None) != (options.output is None) or (options.input and options.items):
        parser.error("give either a session's clicks, or both --input and --output")

    from sessgnn.recommender import Recommender

    recommender = Recommender.load(options.model, trusted=options.trusted)
    filters = {
        "k": options.k,
        "exclude": options.exclude + _ids_in(options.exclude_file),
        "allowed": options.allow + _ids_in(options.allow_file)
        if options.allow or options.allow_file
        else None,
        "exclude_seen": options.exclude_seen,
    }
    if options.input:
        _file_to_file(recommender, options, filters)
        return
    top = recommender.recommend(options.items, **filters)
    if top.unknown:
        _tell(f"Left out, as the model has never seen them: {', '.join(top.unknown)}")
    if top.fallback:
        _tell("No known click, so these are the most popular items and their clicks.")
    for item, score in zip(top.items, top.scores, strict=True):
        print(f"{item}\t{score:.4f}")


def _parser() -> argparse.ArgumentParser:
    # Plain arguments, since Hydra's grammar would turn the id 007 into 7.
    parser = argparse.ArgumentParser(
        prog="sessgnn recommend",
        description="Prints the likeliest next items, best first: id, tab, score.",
    )
    add = parser.add_argument
    add("model", help="a saved model, such as RUN/model")
    add("items", nargs="*", help="the session's clicks, oldest first")
    add("-k", type=int, default=20, help="how many items to list (default: 20)")
    add_trusted(parser)
    add = parser.add_argument_group("filters").add_argument
    add("--exclude-seen", action="store_true", help="never list the session's own items")
    add("--exclude", action="append", default=[], metavar="ID", help="never list it; repeatable")
    add("--allow", action="append", default=[], metavar="ID", help="list only these; repeatable")
    add("--exclude-file", type=Path, metavar="FILE", help="as --exclude, an id on each line")
    add("--allow-file", type=Path, metavar="FILE", help="as --allow, an id on each line")
    add = parser.add_argument_group("file to file").add_argument
    add("--input", type=Path, help="clicks, in any form that data=file reads")
    add("--output", type=Path, help="a .csv, .tsv, .parquet or .jsonl file")
    add("--overwrite", action="store_true", help="replace the output if it exists")
    add(
        "--data",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="how to read the input, as in data=file, such as item_col=sku; repeatable",
    )
    return parser


def _ids_in(path: Path | None) -> list[str]:
    from sessgnn.data.readers import check_file, read_text

    if path is None:
        return []
    check_file(path)
    return [line.strip() for line in read_text(path, "utf-8").decode().split("\n") if line.strip()]


def _file_to_file(
    recommender: "Recommender", options: argparse.Namespace, filters: dict[str, Any]
) -> None:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException
    from rich.console import Console
    from rich.progress import track

    from sessgnn.data import ReadOptions, read_sessions
    from sessgnn.options import build
    from sessgnn.recommender.export import check_output, write_recommendations

    if options.output.resolve() == options.input.resolve():
        raise SessgnnError("--output is the same file as --input. Choose another name.")
    check_output(options.output, options.overwrite)
    try:
        # Hydra's grammar, so that a value is typed just as it is for `sessgnn train`.
        settings = OverridesParser.create().parse_overrides(options.data)
    except HydraException as error:
        raise SessgnnError(f"Bad --data: {error}") from None
    given = {s.key_or_group.removeprefix("data."): s.value() for s in settings}
    try:
        sessions, report = read_sessions(options.input, build(ReadOptions, given, "data"))
    except SessgnnError as error:
        hint = " Here, data.KEY is set with --data KEY=VALUE." if "data." in str(error) else ""
        raise SessgnnError(f"{error}{hint}") from None
    _tell("\n".join(report.lines()))

    size = max(min(_ROWS_AT_A_TIME // max(options.k, 1), 4096), 1)
    fallbacks = with_unknown = 0

    def batches() -> Iterator[tuple[list[str], list["Recommendation"]]]:
        nonlocal fallbacks, with_unknown
        console = Console(stderr=True)
        starts = range(0, sessions.height, size)
        for start in track(
            starts, "Recommending", console=console, disable=not console.is_terminal
        ):
            batch = sessions.slice(start, size)
            answers = recommender.recommend_batch(batch["item"].to_list(), **filters)
            fallbacks += sum(answer.fallback for answer in answers)
            with_unknown += sum(bool(answer.unknown) for answer in answers)
            yield batch["session"].to_list(), answers

    write_recommendations(options.output, batches())
    _tell(
        f"Wrote {options.output} for {sessions.height:,} sessions. {with_unknown:,} had unknown "
        f"items; {fallbacks:,} had nothing else, and got the most popular."
    )


def _tell(message: str) -> None:
    print(message, file=sys.stderr)
