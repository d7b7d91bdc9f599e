"""Models saved by a released version must keep loading and answering the same.

Each folder holds a tiny model, trained on the synthetic demo. Never regenerate one.
"""

import json
from pathlib import Path

import pytest

from sessgnn import Recommender

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["sgnn_hn", "cotrec", "dhcn"])
def test_format_1(name):
    expected = json.loads((HERE / "format_1/answers.json").read_text())[name]
    top = Recommender.load(HERE / "format_1" / name).recommend(
        ["item-1", "item-5", "item-1", "item-2"]
    )
    assert dict(zip(top.items, top.scores, strict=True)) == pytest.approx(expected, abs=1e-4)
