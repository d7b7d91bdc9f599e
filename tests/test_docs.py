"""Runs the manual's examples, page by page, on a smaller demo."""

import re
import shlex

import polars as pl
import pytest

from benchmarks import results
from sessgnn.cli import main
from sessgnn.models import registry
from tests.helpers import REPOSITORY, SHORT, TINY_DATA

WITHOUT_EXAMPLES = ("architecture", "performance", "reading-logs", "recipes", "results")
PAGES = [
    "README.md",
    *(
        f"docs/{p.name}"
        for p in sorted(REPOSITORY.glob("docs/*.md"))
        if p.stem not in WITHOUT_EXAMPLES
    ),
]
SMALLER = {
    "train": TINY_DATA + SHORT,
    "prepare": TINY_DATA,
    "evaluate": TINY_DATA,
}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "MODELS", dict(registry.MODELS))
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
                smaller = SMALLER.get(words[0], [])
                main(
                    [
                        *words,
                        *(o for o in smaller if "data=file" not in words or o not in TINY_DATA),
                    ]
                )
                ran += 1
    assert ran > 0


@pytest.mark.parametrize("page", results.PAGES, ids=lambda page: page.name)
def test_tables_show_the_committed_results(page):
    text = page.read_text("utf-8")
    assert "<!-- table" in text
    assert results.with_tables(text) == text
