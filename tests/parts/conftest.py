import shutil
import sys
from pathlib import Path

import pytest

CONFIGS = {
    "model/layer/gat": "_target_: torch_geometric.nn.GATv2Conv\n"
    "in_channels: ${model.dim}\nout_channels: ${model.dim}",
    "model/layer/mean": "_target_: mine.MeanConv",
    "model/layer/gin": "_target_: torch_geometric.nn.GINConv\n"
    "nn: {_target_: torch.nn.Sequential, _args_: "
    "[{_target_: torch.nn.Linear, in_features: '${model.dim}', out_features: '${model.dim}'}]}",
    "model/mine": "_target_: mine.Last",
    "aux/mine": "mine: {_target_: mine.Projected, weight: 0.1}",
    "transform/gaps": "_target_: mine.Gaps",
    "optimizer/sgd": "_target_: torch.optim.SGD\n_partial_: true\nlr: 0.5\nmomentum: 0.9",
    "experiment/mine": "# @package _global_\ndefaults: [override /model: mine]\nseed: 3",
}


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    """The current folder, with mine.py and conf/. Nothing of it outlives the test."""
    shutil.copy(Path(__file__).with_name("mine.py"), tmp_path)
    for name, text in CONFIGS.items():
        (path := tmp_path / "conf" / f"{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)
