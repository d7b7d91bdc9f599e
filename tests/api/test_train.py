import pytest
import torch

import sessgnn
from sessgnn.cli import main
from tests.helpers import TINY, read


def test_it_makes_the_commands_run_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options, before = [*TINY, "model=cotrec", "seed=3"], torch.get_rng_state()
    metrics = sessgnn.train(*options).metrics
    assert list(tmp_path.iterdir()) == []
    assert torch.equal(torch.get_rng_state(), before)
    main(["train", *options, "hydra.run.dir=run"])
    expected = read(tmp_path / "run/metrics.json")
    assert all(metrics[key] == expected[key] for key in ("valid", "test", "data"))


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("study=sgnn_hn_depth", "one run"),
        ("hydra.run.dir=out", "no folder"),
        ("logger=tensorboard", "no logger="),
        ("seed=0,1", "seed=0,1"),
        ("model=nothing", "nothing"),
        ("data=64", "Config group"),
        (["seed=1"], "each override as text"),
    ],
)
def test_what_it_cannot_do_is_refused(override, cause):
    with pytest.raises(sessgnn.SessgnnError, match=cause):
        sessgnn.train(override)
