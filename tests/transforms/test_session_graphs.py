from itertools import pairwise

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from sessgnn.transforms import ToSessionGraph, ToStarGraph
from tests.helpers import as_data, session_lists


def collate(transform, sessions):
    graphs = [transform(Data(clicks=torch.tensor(session))) for session in sessions]
    return next(iter(DataLoader(graphs, batch_size=len(graphs))))


def test_the_papers_example():
    data = Data(clicks=torch.tensor([2, 3, 5, 4, 5, 7]), y=torch.tensor([9]))
    graph = ToStarGraph()(data)
    assert graph.x.tolist() == [2, 3, 4, 5, 7]
    assert graph.x[graph.edge_index].T.tolist() == [[2, 3], [3, 5], [4, 5], [5, 4], [5, 7]]
    assert graph.click_index.tolist() == [0, 1, 3, 2, 3, 4]
    assert graph.star_index.tolist() == [0] * 5
    assert graph.y.tolist() == [9]
    assert sorted(data.keys()) == ["clicks", "y"]


def test_stock_loader_offsets_pointers_and_not_item_ids():
    batch = collate(ToStarGraph(), [[5], [5, 5], [5, 7, 5, 9]])
    assert batch.x.tolist() == [5, 5, 5, 7, 9]
    assert batch.clicks.tolist() == [5, 5, 5, 5, 7, 5, 9]
    assert batch.edge_index.tolist() == [[1, 2, 2, 3], [1, 3, 4, 2]]
    assert batch.click_index.tolist() == [0, 1, 1, 2, 3, 2, 4]
    assert batch.star_index.tolist() == [0, 1, 2, 2, 2]


@pytest.mark.parametrize("transform_class", [ToSessionGraph, ToStarGraph])
@given(sessions=session_lists(), max_length=st.none() | st.integers(1, 5))
@example(sessions=[[5], [5]], max_length=None)
def test_whole_batch_equals_stock_collation(transform_class, sessions, max_length):
    transform = transform_class(max_length)
    whole, stock = transform(as_data(sessions)), collate(transform, sessions)
    assert set(whole.keys()) == set(stock.keys())
    for key, value in stock:
        assert torch.equal(whole[key], value), key


@given(st.lists(st.sampled_from([-3, 0, 1, 2, 2**63 - 1]), min_size=1), st.integers(1, 9))
def test_graph_covers_the_latest_clicks_whatever_the_ids(session, max_length):
    graph = ToSessionGraph(max_length)(Data(clicks=torch.tensor(session)))
    latest = session[-max_length:]
    assert graph.clicks.tolist() == session
    assert graph.x.tolist() == sorted(set(latest))
    assert graph.x[graph.click_index].tolist() == latest
    assert list(map(tuple, graph.x[graph.edge_index].T.tolist())) == sorted(set(pairwise(latest)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (Data(x=torch.tensor([1])), "data.clicks"),
        (Data(clicks=torch.tensor([1.0])), "integer"),
        (Data(clicks=torch.tensor([], dtype=torch.long)), "at least one click"),
        (Data(clicks=torch.tensor([1, 2]), length=torch.tensor([2, 0])), "at least one click"),
        (Data(clicks=torch.tensor([1, 2]), length=torch.tensor([3])), "add up"),
        (
            Batch.from_data_list([Data(clicks=torch.tensor([1]), num_nodes=1)] * 2),
            "before collating",
        ),
    ],
)
def test_bad_sessions_are_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        ToSessionGraph()(data)
