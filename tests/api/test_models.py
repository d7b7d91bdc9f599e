import pytest

import sessgnn
from sessgnn.cli import main
from sessgnn.models import registry
from tests.helpers import SHORT, TINY_DATA


def test_create_model_takes_the_recipe_and_checks_options():
    assert len(sessgnn.list_models()) == 29
    assert sessgnn.create_model("sgnn_hn", 7).item_embedding.shape == (7, 96)
    assert sessgnn.create_model("narm", 7, head="repeat", dim=8).head.channels == 8
    with pytest.raises(sessgnn.SessgnnError, match=r"model\.dim"):
        sessgnn.create_model("narm", 7, dimm=8)
    with pytest.raises(sessgnn.SessgnnError, match="choose from sgnn_hn"):
        sessgnn.create_model("nothing", 7)


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(sessgnn.SessgnnError, match="already"):
        sessgnn.register_model("narm")(type("Mine", (), {}))


def test_an_installed_package_offers_a_model(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("from sessgnn.models.sequences import STAMP as Mine")
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sessgnn.models]\nmine = mine:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "MODELS", dict(registry.MODELS))
    assert sessgnn.list_models()[-1] == "mine"
    options = ["model=custom", "model.name=mine", "+model.dim=8", f"hydra.run.dir={tmp_path}/run"]
    main(["train", *TINY_DATA, *SHORT, *options])
    del registry.MODELS["mine"]
    assert sessgnn.Recommender.load(tmp_path / "run/model").item_vectors().shape == (40, 8)
