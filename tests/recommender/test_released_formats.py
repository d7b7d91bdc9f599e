"""Models saved by a released version must keep loading and answering the same.

Each folder holds a tiny model, trained on the synthetic demo. Never regenerate one.
"""

import json
import shutil
from pathlib import Path

import pytest

from sessgnn import Recommender
from sessgnn.data.synthetic import Synthetic
from sessgnn.training import fit
from tests.helpers import recipe_of

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "format_1/answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_format_1(name):
    expected = ANSWERS[name]
    top = Recommender.load(HERE / "format_1" / name).recommend(
        ["item-1", "item-5", "item-1", "item-2"]
    )
    assert dict(zip(top.items, top.scores, strict=True)) == pytest.approx(expected, abs=1e-4)


def test_a_checkpoint_of_format_1_goes_on(tmp_path):
    checkpoint = shutil.copy(HERE / "checkpoint_1.safetensors", tmp_path / "checkpoint")
    log, epochs = Synthetic("toy", 12, 300, 0).load(), []
    fit(recipe_of("model.dim=4"), log, checkpoint, epochs.append)
    assert [epoch.examples for epoch in epochs] == [64, len(log.hold_out(0.1).describe("train"))]
