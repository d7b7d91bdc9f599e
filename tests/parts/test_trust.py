"""A saved folder causes no import and no call that the caller did not allow."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from sessgnn import Recommender, SessgnnError
from tests.helpers import error_of

TRAP = "open('sprung', 'w').close()\nclass Model: ...\n"
MKDIR = {"_target_": "os.mkdir", "_args_": ["sprung"]}
GIN = "torch_geometric.nn.GINConv"


@pytest.fixture
def edited(tiny_run):
    def with_model(**entries):
        folder = shutil.copytree(tiny_run / "model", Path("saved"))
        manifest = json.loads((folder / "model.json").read_text())
        manifest["model"] |= entries
        (folder / "model.json").write_text(json.dumps(manifest))
        for place in (folder, Path()):
            (place / "trap.py").write_text(TRAP)
        return folder

    yield with_model
    assert not Path("sprung").exists()
    assert "trap" not in sys.modules


@pytest.mark.parametrize("trusted", [[], ["mine"], ["tra", "trap.Model.x", ""]])
@pytest.mark.parametrize(
    "entries",
    [
        {"_target_": "trap.Model"},
        {"layer": {"_target_": "trap.Model"}},
        {"head": {"_target_": "trap.Model"}},
        {"blend": {"_target_": "trap.Model"}},
        {"transform": {"_target_": "trap.Model"}},
        {"dim": [{"deep": {"_target_": "trap.Model"}}]},
        {"layer": {"_target_": GIN, "nn": MKDIR}},
        {"layer": {"_target_": GIN, "_args_": [MKDIR]}},
        {"layer": {"_target_": "sessgnn.files.write_json"}},
        {"layer": {"_target_": "sessgnn.models.build_model"}},
        {"layer": {"_target_": "sessgnn.models.layers.inspect.os.mkdir", "path": "sprung"}},
        {"layer": {"_target_": "sessgnn.models.layers.Part"}},
        {"layer": {"_target_": "torch_geometric.nn.Sequential"}},
        {"layer": {"_target_": "torch_geometric.nn.FusedGATConv"}},
        {"layer": {"_target_": "torch.load", "f": "saved/weights.safetensors"}},
        {"layer": {"_target_": ["trap.Model"]}},
    ],
)
def test_an_edited_manifest_is_refused_with_the_option_named(edited, entries, trusted):
    with pytest.raises(SessgnnError, match="--trusted"):
        Recommender.load(edited(**entries), trusted=trusted)


def test_a_trusted_module_is_not_imported_while_another_is_refused(edited):
    folder = edited(_target_="mine.Last", layer={"_target_": "trap.Model"})
    assert "'trap'" in error_of("recommend", folder, "item-1", "--trusted", "mine")
    assert "mine" not in sys.modules


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("mine.getcwd", "module '(posix|nt)'"),
        ("mine.Path", "module 'pathlib"),
        ("mine.torch.load", "No module named 'mine.torch'"),
        ("mine.Last.__init__", "No module named 'mine.Last'"),
    ],
)
def test_trust_does_not_reach_what_a_module_imports(edited, target, cause):
    with pytest.raises(SessgnnError, match=cause):
        Recommender.load(edited(layer={"_target_": target}), trusted=["mine"])


def test_code_in_the_models_folder_is_never_found(edited):
    folder = edited(_target_="trap.Model")
    Path("trap.py").unlink()
    with pytest.raises(SessgnnError, match="No module named 'trap'"):
        Recommender.load(folder, trusted=["trap"])


def test_a_name_is_never_an_import_path(edited):
    with pytest.raises(SessgnnError, match="choose from"):
        Recommender.load(edited(layer={"name": "trap.Model"}))
