import json
import shutil

import pytest
import torch

from sessgnn import DatasetInfo, Recommender, SessgnnError
from sessgnn.data import ClickLog
from sessgnn.models import SGNNHN
from sessgnn.recommender import TrainedModel
from tests.helpers import run_python


@pytest.fixture
def recommender(tiny_run):
    return Recommender.load(tiny_run / "model")


@pytest.fixture
def copy(tiny_run, tmp_path):
    return shutil.copytree(tiny_run / "model", tmp_path / "copy")


def test_recommend_gives_the_evaluators_ranking(recommender):
    session = ["item-1", "item-2"]
    top = recommender.recommend(session, k=20)
    assert top.scores == sorted(top.scores, reverse=True)
    assert (top.unknown, top.fallback) == ([], False)
    for rank, item in enumerate(top.items, start=1):
        log = ClickLog.from_lists([], [[*session, item]], min_prefix=2)
        assert recommender.evaluate(log)["mrr@20"] == 1 / rank


def test_unknown_ids_are_listed_and_left_out(recommender):
    top = recommender.recommend(["new", "item-1", 7, "new"])
    assert (top.unknown, top.fallback) == (["new", "7"], False)
    assert top.items == recommender.recommend(["item-1"]).items


@pytest.mark.parametrize("session", [[], ["new"]])
def test_without_a_known_click_popularity_answers(recommender, session):
    top = recommender.recommend(session, k=3)
    assert top.fallback
    assert top.scores == sorted(recommender.trained.info.popularity.tolist(), reverse=True)[:3]


def test_a_long_session_keeps_its_latest_clicks(recommender):
    session = [f"item-{item}" for item in torch.randint(40, (500,)).tolist()]
    latest = session[-recommender.trained.config["max_length"] :]
    assert recommender.recommend(session) == recommender.recommend(latest)


def test_k_beyond_the_catalogue_lists_each_item_once(recommender):
    top = recommender.recommend(["item-1"], k=10**9)
    assert sorted(top.items) == sorted(recommender.trained.info.item_ids)


@pytest.mark.parametrize(
    ("session", "k", "cause"),
    [("item-1", 5, "list of ids"), ([7.5], 5, "not 7.5"), (["item-1"], 0, "k must be")],
)
def test_bad_calls(recommender, session, k, cause):
    with pytest.raises(SessgnnError, match=cause):
        recommender.recommend(session, k)


@pytest.mark.parametrize("chunked", [False, True])
def test_filters(chunked, request):
    if chunked:
        request.getfixturevalue("small_chunks")
    ids = [*"ABCD", *map(str, range(200))]
    model = SGNNHN(len(ids), dim=8, max_length=1).eval()
    recommender = Recommender(TrainedModel(model, {}, DatasetInfo(ids, torch.arange(len(ids))), {}))
    top = recommender.recommend(["A", "B"], k=3, allowed={"A", "C", "D", "new"}, exclude_seen=True)
    assert sorted(top.items) == ["C", "D"]
    assert len(top.scores) == 2
    assert recommender.recommend(["A"], allowed=[]).items == []
    assert recommender.recommend([], k=2, exclude=[199]).items == ["198", "197"]

    session, banned = [150, "A", 70], [3, 130]
    everything = recommender.recommend(session, k=1000).items
    left = [item for item in everything if item not in map(str, session + banned)]
    assert recommender.recommend(session, 90, exclude=banned, exclude_seen=True).items == left[:90]


def test_a_batch_equals_single_calls_and_the_vectors_give_its_scores(recommender):
    sessions = [["item-1"], [], ["item-3", "new", "item-2"], ["new"]] * 70
    tops = recommender.recommend_batch(iter(sessions), k=5, exclude_seen=True)
    scores = recommender.session_vectors(sessions) @ recommender.item_vectors().T
    assert len(tops) == len(sessions)
    for session, top, row in list(zip(sessions, tops, scores, strict=True))[-28:]:
        single = recommender.recommend(session, k=5, exclude_seen=True)
        assert (top.items, top.unknown, top.fallback) == (
            single.items,
            single.unknown,
            single.fallback,
        )
        expected = [0] * 5 if top.fallback else top.scores
        found = [row[recommender.item_ids.index(item)] for item in top.items]
        assert found == pytest.approx(expected, abs=1e-4)
    assert recommender.recommend_batch([]) == []
    assert recommender.session_vectors([]).shape == (0, 16)


def test_other_data_is_not_scored_as_all_misses(recommender):
    with pytest.raises(SessgnnError, match="knows none"):
        recommender.evaluate(ClickLog.from_lists([], [[1, 2]]))


def test_a_moved_model_stands_alone(recommender, tmp_path):
    recommender.save(tmp_path / "saved")
    (tmp_path / "saved").rename(tmp_path / "moved")
    script = (
        "import sys; sys.modules.update(hydra=None, omegaconf=None, lightning=None)\n"
        "import sessgnn; print(sessgnn.Recommender.load('moved').recommend(['item-1']).items)"
    )
    assert run_python("-c", script, cwd=tmp_path) == f"{recommender.recommend(['item-1']).items}\n"
    assert "sessgnn." not in (tmp_path / "moved/model.json").read_text()


def test_loading_draws_no_random_number(tiny_run):
    before = torch.get_rng_state()
    Recommender.load(tiny_run / "model")
    assert torch.equal(torch.get_rng_state(), before)


def test_saving_never_overwrites(recommender, copy):
    with pytest.raises(SessgnnError, match="already exists"):
        recommender.save(copy)


def test_a_failed_save_leaves_nothing(recommender, tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", disk_full)
    with pytest.raises(OSError, match="No space"):
        recommender.save(tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["model.json", "items.json", "weights.safetensors"])
@pytest.mark.parametrize("damage", ["missing", "truncated", "changed"])
def test_damage_is_named(copy, name, damage):
    data = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage != "missing":
        (copy / name).write_bytes(data[:-9] if damage == "truncated" else data[:-2] + b"\x01\x02")
    with pytest.raises(SessgnnError, match=name):
        Recommender.load(copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99, "sha256": None}, "format 99.*Upgrade"),
        ({"model": {"name": "os.system"}}, "model.name=os.system"),
        ({"model": {"name": "sgnn_hn", "_target_": "os.system"}}, "--trusted os"),
        ({"model": {"name": "sgnn_hn", "dim": 8}}, "size mismatch"),
    ],
)
def test_a_foreign_manifest_is_refused(copy, change, cause):
    manifest = json.loads((copy / "model.json").read_text())
    (copy / "model.json").write_text(json.dumps(manifest | change))
    with pytest.raises(SessgnnError, match=cause):
        Recommender.load(copy)


def test_a_run_folder_points_to_its_model(tiny_run):
    with pytest.raises(SessgnnError, match=r"Did you mean .*model\?"):
        Recommender.load(tiny_run)
