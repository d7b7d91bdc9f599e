"""What the base classes do for a user's model."""

import polars as pl
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric.nn import GraphNorm, SAGEConv

import sessgnn
from sessgnn.data import ClickLog
from sessgnn.data.synthetic import Synthetic
from sessgnn.models import SGNNHN, EmbeddingModel, registry
from sessgnn.models.sequences import STAMP
from sessgnn.training import fit
from sessgnn.transforms import ToClickSequence, ToSessionGraph
from sessgnn.transforms.indexing import last_of
from tests.helpers import as_data, recipe_of

PRETRAINED = 3 * torch.randn(10, 4, generator=torch.Generator().manual_seed(0))


class Kitchen(EmbeddingModel):
    def __init__(self, initializes):
        super().__init__(10, 4, ToSessionGraph())
        self.norms = nn.ModuleList([nn.BatchNorm1d(4), GraphNorm(4), nn.LayerNorm(4), nn.PReLU()])
        self.frozen = nn.Embedding.from_pretrained(PRETRAINED.clone())
        self.tuned = nn.Embedding.from_pretrained(PRETRAINED.clone(), freeze=False)
        self.copied = nn.Embedding(10, 4)
        self.copied.weight.data.copy_(PRETRAINED)
        self.temperature = nn.Parameter(torch.tensor(14.0))
        self.half_set = nn.Parameter(torch.empty(10, 4))
        self.half_set.data[:5] = PRETRAINED[:5]
        self.empty = nn.Parameter(torch.empty(30, 4))
        self.legacy = nn.Parameter(torch.Tensor(30, 4))
        self.positions = nn.Embedding(30, 4)
        if initializes:
            self.initialize(4)

    def encode(self, x, graph):
        raise NotImplementedError


def is_drawn(weight):
    return weight.abs().max() <= 0.5 and weight.unique().numel() == weight.numel()


@pytest.mark.parametrize("when", ["inside", "after", "never"])
def test_given_values_are_kept_and_no_weight_is_left_empty(when):
    model = Kitchen(initializes=when == "inside")
    if when == "after":
        model.initialize(4)
    fresh = nn.ModuleList([nn.BatchNorm1d(4), GraphNorm(4), nn.LayerNorm(4), nn.PReLU()])
    assert_close(model.norms.state_dict(), fresh.state_dict())
    for table in (model.frozen, model.tuned, model.copied):
        assert torch.equal(table.weight, PRETRAINED)
    assert model.temperature == 14
    assert torch.equal(model.half_set[:5], PRETRAINED[:5])
    assert all(map(is_drawn, [model.item_embedding, model.empty, model.legacy, model.half_set[5:]]))
    assert is_drawn(model.positions.weight) == (when != "never")


def test_a_layer_keeps_its_own_initialisation_inside_our_model():
    class NearZero(nn.Linear):
        def __init__(self, channels):
            super().__init__(channels, channels)
            nn.init.normal_(self.weight, std=1e-4)

    assert SGNNHN(9, layer=NearZero).layers[0].weight.abs().max() < 1e-3


class Watching(EmbeddingModel):
    def __init__(self, num_items):
        super().__init__(num_items, 4, ToSessionGraph())

    def encode(self, x, graph):
        self.graph, self.nodes = graph, len(x)
        return last_of(x[graph.click_index], graph.click_count)


class Asking(Watching):
    filler = "many"


class Inheriting(STAMP):
    def encode(self, x, graph):
        self.nodes = len(x)
        return super().encode(x, graph)


class WatchingLayer(SAGEConv):
    def forward(self, x, edge_index):
        self.nodes = len(x)
        return x


def test_only_a_class_that_asks_gets_filler_sessions():
    models = [Watching(9), Inheriting(9), SGNNHN(9, layer=WatchingLayer), Asking(9)]
    for model in models:
        with torch.autocast("cpu"):
            assert len(model(model.transform(as_data([[1, 2, 3], [4]] * 10))).session) == 20
    assert models[0].nodes == models[1].nodes == models[2].layers[0].nodes == 40 < models[3].nodes
    for model in (models[0], models[3]):
        assert model.graph.ptr.diff().tolist() == model.graph.batch.bincount().tolist()
        assert model.graph.ptr[-1] == model.nodes


class ReadsAColumn(EmbeddingModel):
    def __init__(self, num_items):
        super().__init__(num_items, 16, ToClickSequence(2))

    def encode(self, x, graph):
        assert "y" not in graph
        return self.item_embedding[last_of(graph.column("hint"), graph.click_count)]


def test_a_click_column_reaches_training_and_validation(monkeypatch):
    monkeypatch.setitem(registry.MODELS, "reads", ReadsAColumn)
    log = ClickLog.from_lists([[*range(20)], *torch.randint(20, (200, 5)).tolist()], [])
    hinted = log.clicks.with_columns(hint=pl.col("item").cast(pl.Int64).shift(-1, fill_value=0))
    recipe = recipe_of("model=custom", "model.name=reads", "optimizer.lr=0.05")
    assert fit(recipe, ClickLog(hinted)).chosen.valid["mrr@20"] > 0.95


def test_the_info_holds_only_training_clicks_and_is_saved(tmp_path):
    clicks = Synthetic("toy", 30, 100, seed=0).load().clicks
    start = pl.datetime(2024, 3, 1)
    clicks = clicks.select(
        "session", "item", time=start + pl.duration(minutes=pl.int_range(pl.len()))
    )
    recommender = sessgnn.fit(clicks, "pop", overrides=["trainer.progress=false"])
    info, seen = recommender.info, clicks.filter(pl.col("session").cast(pl.Int32) < 81)
    assert info.period == (seen["time"].min(), seen["time"].max())
    assert dict(zip(info.item_ids, info.popularity.tolist(), strict=True)) == dict(
        seen["item"].value_counts().rows()
    )
    info.item_features["price"] = torch.rand(info.num_items, 2)
    recommender.save(tmp_path / "model")
    loaded = sessgnn.Recommender.load(tmp_path / "model").info
    assert loaded.period == info.period
    assert_close(loaded.item_features, info.item_features)
