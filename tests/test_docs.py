"""Runs the manual's examples, page by page, on a smaller demo."""

import re
import shlex

import polars as pl
import pytest

from sessgnn.cli import main
from tests.helpers import REPOSITORY, TINY, TINY_DATA

PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in ("configuration", "data", "layers", "models", "own-data", "saved-models")
    ),
]
SMALLER = {"train": TINY, "prepare": TINY_DATA, "evaluate": TINY_DATA, "recommend": []}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(bash|python)\n(.*?)```", (REPOSITORY / page).read_text("utf-8"), re.S)
    ran, names = 0, {}
    main(["prepare", *TINY_DATA, "hydra.run.dir=made-up"])
    clicks = pl.read_parquet("made-up/clicks.parquet")
    times = pl.from_epoch(pl.int_range(pl.len()) * 600 + 1_700_000_000)
    clicks.select(visit="session", sku="item", ts=times).write_csv("clicks.csv")
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            ran += 1
            continue
        for command in re.findall(r"\bsessgnn (.*)", code):
            if "diginetica" not in command:
                words = shlex.split(command, comments=True)
                smaller = SMALLER[words[0]]
                main(
                    [
                        *words,
                        *(o for o in smaller if "data=file" not in words or o not in TINY_DATA),
                    ]
                )
                ran += 1
    assert ran > 0
