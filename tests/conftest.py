import pytest
import torch
from hypothesis import HealthCheck, settings

from sessgnn.cli import main
from sessgnn.compute import products
from tests.helpers import TINY

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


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
