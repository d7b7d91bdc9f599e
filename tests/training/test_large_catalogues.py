import pytest
import torch
from torch.testing import assert_close

from sessgnn.data.synthetic import Synthetic
from sessgnn.errors import SessgnnError
from sessgnn.models import item_views
from sessgnn.nn import session_hypergraph_conv
from sessgnn.training import capacity, fit
from sessgnn.training.row_optimizers import RowAdam, RowAdamW
from tests.helpers import NEURAL, as_data, model_of, observing, recipe_of

LOG = Synthetic("toy", num_items=40, num_sessions=300, seed=0).load()
CATALOGUE = torch.tensor([1, 2, 3, 4, 7, 7, 30, 59])


def sampled_and_whole(*overrides):
    model = model_of(recipe_of(*overrides, "head=repeat").model, 60)
    observing(model, 60)
    encodings = []
    for catalogue in (CATALOGUE, None):
        graph = model.transform(as_data([[1, 2, 7, 2], [59]]))
        graph.candidates = catalogue
        torch.manual_seed(0)
        encodings.append(model(graph))
    return model, *encodings


@pytest.mark.parametrize("name", NEURAL)
def test_a_sample_is_encoded_as_the_whole_catalogue_is_and_touches_few_rows(name):
    whole_graph = ["model.fanout=1000"] * (name in ("cotrec", "dhcn"))
    no_dropout = ["model.item_dropout=0"] * (name in ("core", "miasrec"))  # Drawn for each row.
    model, sampled, whole = sampled_and_whole(f"model={name}", *whole_graph, *no_dropout)
    assert_close(sampled.queries(), whole.queries())
    assert_close(sampled.item_vectors(), whole.item_vectors()[CATALOGUE])
    assert_close(sampled.bonus.value, whole.bonus.value)
    assert_close(CATALOGUE[sampled.bonus.item], whole.bonus.item)
    (sampled.queries() @ sampled.item_vectors().T).sum().backward()
    assert all(table.grad.is_sparse for table in model.parameters() if len(table) == 60)


def test_a_hypergraph_that_is_not_multiplied_out_is_sampled_too(monkeypatch):
    monkeypatch.setattr(session_hypergraph_conv, "_MAX_FILL", 0)
    _, sampled, whole = sampled_and_whole("model=dhcn", "model.fanout=1000")
    assert_close(sampled.item_vectors(), whole.item_vectors()[CATALOGUE])


def test_a_sampled_neighbourhood_has_the_right_mean():
    view, x, items = (
        item_views.ItemView(item_views.HypergraphLayer, 1, 1),
        torch.rand(60, 1),
        torch.arange(10),
    )
    view.observe(as_data(torch.randint(60, (50, 5)).tolist()), 60)
    draws = []
    for _ in range(300):
        nodes, [(hops, _)] = view.neighbourhood(x, items, fanout=3)
        assert hops[0].edge_index.size(1) <= 30
        draws.append(view.convs[0](x[nodes], hops))
    exact = view.step(x, view.convs[0])[:10]
    assert_close(torch.stack(draws).mean(0), exact, atol=0.04, rtol=0)


def sparse(rows, values):
    return torch.sparse_coo_tensor([rows], values, (4, 3), check_invariants=True)


def test_row_adam_equals_adam_if_every_row_has_a_gradient():
    ours, theirs = (torch.ones(4, 3, requires_grad=True) for _ in range(2))
    optimizers = (
        RowAdam([ours], 0.1, weight_decay=0.2),
        torch.optim.Adam([theirs], 0.1, weight_decay=0.2),
    )
    for _ in range(5):
        ours.grad = sparse([2, 0, 1, 3, 2], torch.randn(5, 3))
        theirs.grad = ours.grad.to_dense()
        for optimizer in optimizers:
            optimizer.step()
    assert_close(ours, theirs)


def test_a_row_rests_and_then_makes_up_for_its_decay():
    table = torch.ones(4, 3, requires_grad=True)
    optimizer = RowAdamW([table], 0.1, weight_decay=0.1)
    for row in (0, 0, 1):
        table.grad = sparse([row], torch.zeros(1, 3))
        optimizer.step()
    assert_close(table[:, 0], (-0.01 * torch.tensor([2, 3, 0, 0])).exp())


@pytest.mark.parametrize(("limit", "loss"), [(40, "SoftmaxLoss"), (39, "SampledSoftmaxLoss")])
def test_the_default_samples_a_large_catalogue_and_says_so(limit, loss, capsys):
    recipe = recipe_of(f"loss.sample_above={limit}", "trainer.max_steps=1", "trainer.progress=true")
    assert fit(recipe, LOG).loss == loss
    assert ("scores a sample" in capsys.readouterr().err) == (limit < 40)


@pytest.mark.parametrize(("memory", "cure"), [(10**6, "loss=sampled_softmax"), (100, "model.dim")])
def test_a_job_that_cannot_fit_is_refused_with_the_cure(memory, cure, monkeypatch):
    monkeypatch.setattr(capacity, "memory_of", lambda _: memory)
    with pytest.raises(SessgnnError, match=cure):
        fit(recipe_of("batch_size=100000"), LOG)
    if memory > 100:
        assert fit(recipe_of("batch_size=100000", cure), LOG).history


def test_validation_is_bounded():
    assert len(fit(recipe_of("protocol.max_valid_scores=400"), LOG).valid_ranks) == 400 / 40


def test_compiled_layers_train_to_the_same_weights(monkeypatch):
    compiled, compile_ = [], torch.compile

    def without_code_generation(function, **options):
        compiled.append(type(function.__self__).__name__)
        return compile_(function, backend="aot_eager", **options)

    monkeypatch.setattr(torch, "compile", without_code_generation)
    options = ["model=stamp", "precision=fp32", "trainer.max_steps=3"]
    fast, eager = (fit(recipe_of(*options, f"trainer.compile={on}"), LOG) for on in (True, False))
    assert compiled == ["ClickAttention"]
    assert_close(fast.model.state_dict(), eager.model.state_dict(), atol=1e-4, rtol=0)
