"""Runs the manual's examples, page by page, on a smaller demo."""

import re
import shlex

import pytest

from sessgnn.cli import main
from tests.helpers import REPOSITORY, TINY, TINY_DATA

PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("configuration", "data", "layers", "models", "saved-models")),
]
SMALLER = {"train": TINY, "prepare": TINY_DATA, "evaluate": TINY_DATA, "recommend": []}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(bash|python)\n(.*?)```", (REPOSITORY / page).read_text("utf-8"), re.S)
    ran = 0
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            ran += 1
            continue
        for command in re.findall(r"\bsessgnn (.*)", code):
            if "diginetica" not in command:
                words = shlex.split(command, comments=True)
                main([*words, *SMALLER[words[0]]])
                ran += 1
    assert ran > 0
