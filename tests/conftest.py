import gc
import re
from copy import deepcopy
from functools import cache

import pytest
import torch
from hydra.core.plugins import Plugins
from hypothesis import HealthCheck, settings

from sessgnn import composition
from sessgnn.cli import main
from sessgnn.compute import products
from tests.helpers import REPOSITORY, TINY

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
gc.set_threshold(100_000, 20, 100)  # Hydra makes so many objects that collecting costs a tenth.


def plain_models():
    """Those whose config holds only their name, and that have no tuned values."""
    conf = REPOSITORY / "conf"
    tuned = {word for path in conf.glob("tuned/*/*.yaml") for word in path.stem.split("-")}
    files = sorted(conf.glob("model/*.yaml"))
    names = [path.stem for path in files if path.read_text().strip() == f"name: {path.stem}"]
    return [name for name in names if name not in tuned]


@pytest.fixture(autouse=True, scope="session")
def composed_once():
    """Composing takes longer than a tiny run. A user's config folder may change, so not that.
    Plain models compose alike, so one does for all."""
    plain = [f"model={name}" for name in plain_models()]
    compose = composition.compose
    remembered = cache(lambda command, overrides: compose(command, list(overrides)))

    def quick(command, overrides):
        if any("searchpath" in str(override) for override in overrides):
            return compose(command, overrides)
        naming = [text for text in overrides if re.match(r"\W*model(\.name)?(=|$)", text)]
        if len(naming) != 1 or naming[0] not in plain:
            return deepcopy(remembered(command, tuple(overrides)))
        shared = tuple(plain[0] if text in naming else text for text in overrides)
        config = deepcopy(remembered(command, shared))
        config.model.name = naming[0].removeprefix("model=")
        return config

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(composition, "compose", quick)
        yield


@pytest.fixture(autouse=True, scope="session")
def plugins_scanned_once():
    """Each composition would import Hydra's plugins twice more, and slower every time."""
    scan = Plugins._scan_all_plugins
    remembered = cache(lambda modules: scan(list(modules)))
    with pytest.MonkeyPatch.context() as patch:
        quick = staticmethod(lambda modules: remembered(tuple(modules)))
        patch.setattr(Plugins, "_scan_all_plugins", quick)
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keeps prepared test logs out of the real cache folder."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pooch.os_cache", lambda _: folder)
        yield


@pytest.fixture
def small_chunks(monkeypatch):
    """Cuts the catalogue every 64 items, so that small tests cross chunk borders."""
    monkeypatch.setattr(products, "_CPU_CHUNK_ENTRIES", 1)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    main(["train", *TINY, f"hydra.run.dir={folder}"])
    return folder


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Tests run side by side, and a run repeats bit for bit only with as many threads."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
