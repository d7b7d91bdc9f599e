import warnings

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.loader import DataLoader

import sessgnn
from sessgnn import transforms
from sessgnn.datasets import SessionDataset

SMALL = {"num_items": 30, "num_sessions": 100}


def test_an_element_for_each_prefix(tmp_path):
    (train := tmp_path / "train.txt").write_text("a b c\nc a\n")
    (test := tmp_path / "test.txt").write_text("b new a\nnew c\n")
    options = {"path": train, "test_path": test, "drop_unknown_test_items": False}
    train, test = (SessionDataset("lines", split, **options) for split in ("train", "test"))
    assert train.info.item_ids == test.info.item_ids == ["a", "b", "c"]
    assert [(e.clicks.tolist(), e.y.item()) for e in train] == [([0], 1), ([0, 1], 2), ([2], 0)]
    assert [(e.clicks.tolist(), e.y.item()) for e in test] == [([1], -1), ([1], 0)]
    assert (train.num_left_out, test.num_left_out) == (0, 1)
    assert (train[-1].y.item(), len(train[1:]), len(train.shuffle())) == (0, 2, 3)


def test_the_splits_are_those_of_a_run():
    overrides = [f"data.{key}={value}" for key, value in SMALL.items()]
    run = sessgnn.train(*overrides, "model=pop")
    train, valid, test = (
        SessionDataset("demo", split, protocol="holdout", **SMALL)
        for split in ("train", "valid", "test")
    )
    assert len(train) == run.metrics["history"][0]["examples"]
    assert len(train) + len(valid) == len(SessionDataset("demo", **SMALL))
    assert (len(test), test.info.item_ids) == (run.metrics["data"]["test_examples"], run.item_ids)
    with pytest.raises(sessgnn.SessgnnError, match="protocol='holdout'"):
        SessionDataset("demo", "valid")


@pytest.mark.parametrize("name", ["sgnn_hn", "fgnn", "lessr", "gcegnn", "cotrec"])
def test_pygs_loader_gives_what_a_model_takes(name):
    plain = SessionDataset("demo", **SMALL)
    model = sessgnn.create_model(name, info=plain.info).eval()
    model.observe(plain.sessions)
    graphs = SessionDataset("demo", transform=model.transform, **SMALL)
    before, after = (next(iter(DataLoader(dataset, 16))) for dataset in (graphs, plain))
    expected = model(model.transform(plain.examples.select(torch.arange(16)).to_data())).logits()
    assert_close(model(before).logits(), expected)
    assert_close(model(model.transform(after)).logits(), expected)


@pytest.mark.parametrize(
    "name", [n for n in transforms.__all__ if n.startswith("To") and n != "ToHeteroGraph"]
)
def test_transforms_in_an_in_memory_dataset_load_safely(name, tmp_path):
    transform = getattr(transforms, name)()
    sessions = [Data(clicks=torch.tensor(clicks)) for clicks in ([2, 3, 2, 5], [7], [1, 4])]

    class Stored(InMemoryDataset):
        processed_file_names = ("data.pt",)

        def process(self):
            self.save(list(map(self.pre_transform, sessions)), self.processed_paths[0])

    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*[Ww]eights.only")
        dataset = Stored(str(tmp_path), pre_transform=transform, log=False)
        dataset.load(dataset.processed_paths[0])
    for stored, session in zip(dataset, sessions, strict=True):
        assert_close(stored.to_dict(), transform(session).to_dict())
