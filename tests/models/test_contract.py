"""What must hold for every model."""

import re
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from sessgnn.data import ClickLog
from sessgnn.evaluation import rank_examples, scorer_for
from sessgnn.models import MODELS, build_model, network_of
from sessgnn.recommender import Recommender, TrainedModel
from sessgnn.training import fit
from tests.helpers import NEURAL, as_data, observing, recipe_of

VARIANTS = [
    *(f"model={name}" for name in MODELS),
    "model/layer=ggnn",
    "model/layer=self_attention",
    "experiment=sgnn_hn_paper",
    "loss=binary",
    "model=cotrec model/layer=hypergraph",
    "experiment=cotrec_paper",
    "experiment=dhcn_paper",
    "experiment=best",
    "head=repeat",
    "model=tagnn head=repeat loss=softmax",
    "model=fpmc loss=sampled_softmax",
    "model=cotrec head=repeat loss=sampled_softmax",
]
COUNTING = [f"model={name}" for name in MODELS if name not in NEURAL]
# They rank by the session's own items or by sets, and cannot tell what follows from what precedes.
NO_TRANSITIONS = [f"model={name}" for name in ("pop", "spop", "recent", "itemknn", "vsknn", "stan")]


def over(excluded=()):
    return pytest.mark.parametrize("variant", [v for v in VARIANTS if v not in excluded])


@pytest.mark.parametrize("name", MODELS)
def test_the_docstring_names_its_paper_and_its_departures(name):
    assert re.search(r'"[^"]{20,}".*\b20\d\d\b', MODELS[name].__doc__, re.S)  # A title, a year.
    assert "Departures" in MODELS[name].__doc__


@over()
def test_scores_do_not_depend_on_the_rest_of_the_batch(variant):
    model = build_model(recipe_of(*variant.split()).model, 60)
    observing(model, 60)
    scorer = scorer_for(model)
    alone = scorer(as_data([[1, 2]]))(slice(None))[0]
    for neighbour in ([1, 2, 3], list(range(50))):
        beside = scorer(as_data([neighbour, [1, 2], neighbour]))(slice(None))[1]
        assert_close(beside, alone, atol=1e-5, rtol=0)


@over(COUNTING)
def test_every_parameter_learns(variant):
    recipe = recipe_of(*variant.split())
    model = network_of(build_model(recipe.model, 60))
    observing(model, 60)
    encoding = model(model.transform(as_data([[1, 2, 3, 2, 1, 4], [4], [5, 6, 7]])))
    encoding = replace(encoding, correction=torch.zeros(60))
    recipe.build_objective()(encoding, torch.tensor([7, 8, 9]))["loss"].backward()
    idle = [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()]
    assert idle == []


@pytest.mark.parametrize(
    ("variant", "precision"),
    [(variant, "fp32") for variant in VARIANTS if variant not in NO_TRANSITIONS]
    + [(variant, "bf16") for variant in ("model=sgnn_hn", "model=cotrec", "experiment=best")],
)
def test_memorises_twenty_transitions(variant, precision):
    # One cycle. A hypergraph gives two items that only follow each other the same neighbours,
    # and the default readout then fails to tell them apart.
    transitions = [[item, (item + 7) % 20] for item in range(20)]
    log = ClickLog.from_lists(transitions * 64, transitions)
    recipe = recipe_of(
        *variant.split(),
        f"precision={precision}",
        "protocol=full",
        "optimizer.lr=0.02",
        "trainer.max_epochs=5",
        "optimizer/schedule=constant",
    )
    if recipe.model.get("values") == "inputs" and recipe.model["name"] != "gcegnn":
        recipe.model["values"] = "positioned"  # The authors' readout cannot: see test_two_view.py.
    fitted = fit(recipe, log)
    examples = log.examples("test", fitted.item_ids)
    ranks = rank_examples(scorer_for(fitted.model), examples, fitted.popularity)
    assert ranks.tolist() == [1] * 20


@over()
def test_a_saved_model_recommends_the_same_with_no_data(variant, tmp_path):
    """With a catalogue of 15 items, and a last batch of one example."""
    log = ClickLog.from_lists([[item % 15, item * item % 15] for item in range(129)], [[1, 2]])
    recipe = recipe_of(*variant.split(), "protocol=full")
    fitted = fit(recipe, log)
    before = Recommender(
        TrainedModel(fitted.model, recipe.model, fitted.item_ids, fitted.popularity, {})
    )
    before.save(tmp_path / "saved")
    after = Recommender.load((tmp_path / "saved").rename(tmp_path / "moved"))
    assert after.recommend([3, 9, 3]) == before.recommend([3, 9, 3])
    assert len(after.recommend([3]).items) == 15


@over()
def test_a_seed_fixes_the_weights_whatever_the_test_sessions(variant):
    train = torch.randint(30, (100, 4)).tolist()
    first, second = (
        fit(recipe_of(*variant.split()), ClickLog.from_lists(train, test))
        for test in ([[1, 2]], [[99, 3, 98]] * 9)
    )
    assert (first.item_ids, first.chosen.valid) == (second.item_ids, second.chosen.valid)
    assert_close(first.model.state_dict(), second.model.state_dict(), atol=0, rtol=0)


def another(value):
    if isinstance(value, bool):
        return not value
    return (2 if value != 2 else 1) if isinstance(value, int) else value / 2 + 0.03


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name not in ("sgnn_hn", "cotrec", "dhcn")]
)
def test_every_option_changes_the_scores(name):
    """The other three have tests of their own."""
    config = recipe_of(f"model={name}").model

    def scores(options):
        torch.manual_seed(0)
        model = build_model(options, 60)
        observing(model, 60)
        sessions = as_data([[1, 2, 3, 2, 9, 1, 4], [5, 6, 7]])
        if name not in NEURAL:
            return model(sessions).toarray().tolist()
        return model(model.transform(sessions)).queries().tolist()

    usual = scores(config)
    changed = {key: another(value) for key, value in config.items() if not isinstance(value, str)}
    assert [key for key in changed if scores({**config, key: changed[key]}) == usual] == []


@over(COUNTING)
def test_bf16_and_its_filler_sessions_change_little(variant):
    model = network_of(build_model(recipe_of(*variant.split()).model, 60)).eval()
    sessions = as_data(observing(model, 60))
    exact = model(model.transform(sessions)).session_vectors()
    with torch.autocast("cpu"):
        rough = model(model.transform(sessions)).session_vectors()
    rough.sum().backward()
    assert all(p.grad is None or p.grad.isfinite().all() for p in model.parameters())
    assert (rough - exact).norm() < 0.05 * exact.norm()
