import os
import pickle
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from sessgnn.api import compose_config
from sessgnn.data import build_source
from sessgnn.data.benchmark import Benchmark
from sessgnn.data.pickles import read_prefixes_as_sessions, read_whole_sessions
from sessgnn.errors import SessgnnError
from tests.helpers import write_benchmark

TRAIN, TEST = [[1, 2, 3], [3, 1]], [[1, 2, 3], [1, 2], [1, 2]]


def load_real(name):
    root = os.environ.get("SESSGNN_DATA")
    if not root or not Path(root, name).is_dir():
        pytest.skip(f"SESSGNN_DATA does not point at a folder that holds {name}/")
    return build_source(compose_config(f"data={name}")["data"]).load()


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("diginetica", [186_670, 719_470, 60_858, 43_097]),
        ("tmall", [65_286, 351_268, 25_898, 40_727]),
        ("retailrocket", [126_168, 433_648, 15_132, 36_968]),
        ("yoochoose1_64", [116_167, 369_859, 55_898, 17_376]),
        ("nowplaying", [128_077, 825_304, 89_824, 60_416]),
    ],
)
def test_published_counts(name, counts):
    log = load_real(name)
    stats = log.stats()
    assert [
        stats[k] for k in ("train_sessions", "train_examples", "test_examples", "items")
    ] == counts
    item_ids = log.info().item_ids
    assert [len(log.examples(split, item_ids)) for split in ("train", "test")] == counts[1:3]


def test_yoochoose_keeps_its_unanswerable_examples():
    log = load_real("yoochoose1_64")
    examples = log.examples("test", log.info().item_ids)
    assert (examples.target == -1).sum() == 412
    assert (examples.start == examples.end).sum() == 135


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Makes a benchmark that a loopback server offers, and that is not yet under its root."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    checksums = write_benchmark(tmp_path / "remote", TRAIN, TEST)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "remote")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield partial(Benchmark, "toy", url=url, root=str(tmp_path / "root"), **checksums)
        server.shutdown()


def test_downloads_once(served, tmp_path):
    stats = served().load().stats()
    assert (stats["train_examples"], stats["test_examples"]) == (3, 4)
    for file in (tmp_path / "remote").iterdir():
        file.unlink()
    assert served().load().stats() == stats


def test_a_download_is_tried_again_and_can_be_shared(served, tmp_path, monkeypatch):
    send, answers = SimpleHTTPRequestHandler.do_GET, iter([False, False, True, True])
    monkeypatch.setattr(
        SimpleHTTPRequestHandler,
        "do_GET",
        lambda r: send(r) if next(answers) else r.send_error(503),
    )
    served().load()
    assert (tmp_path / "root/toy/test.txt").stat().st_mode == (
        tmp_path / "remote/test.txt"
    ).stat().st_mode


def test_a_download_with_the_wrong_checksum_is_not_kept(served, tmp_path):
    (tmp_path / "remote/test.txt").write_bytes(b"<html>")
    with pytest.raises(SessgnnError, match=r"(?s)download test\.txt.*SHA256"):
        served().load()
    assert [file.name for file in (tmp_path / "root/toy").iterdir()] == ["all_train_seq.txt"]


def test_a_users_own_file_is_refused_but_not_replaced(served, tmp_path):
    write_benchmark(tmp_path / "root/toy", [[9, 9]], TEST)
    with pytest.raises(SessgnnError, match=r"all_train_seq\.txt has the wrong checksum"):
        served().load()
    assert read_whole_sessions(tmp_path / "root/toy/all_train_seq.txt") == [[9, 9]]


def test_with_no_network_the_error_says_which_files_to_put_where(served, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(SessgnnError) as error:
            served(url=url).load()
    for name in ("all_train_seq.txt", "test.txt"):
        assert f"{tmp_path / 'root/toy' / name}\n    from {url}/{name}" in str(error.value)


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "file").write_bytes(pickle.dumps([MakesFolder()]))
    with pytest.raises(SessgnnError, match=r"mkdir, which is refused"):
        read_whole_sessions(tmp_path / "file")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a pickle"),
        (b"1,2,3\n", "not a pickle"),
        (pickle.dumps(([[1]], [2]))[:-4], "not a pickle"),
        (pickle.dumps([[1, 2], [3, 4], [5, 6]]), "a pair of lists"),
        (pickle.dumps(([[1], [1.5]], [2, 3])), r"At \[0, 1, 0\]"),
        (pickle.dumps(([[1]], [2, 3])), "1 prefixes but 2 targets"),
        (pickle.dumps(([[7], [1, 2]], [8, 3])), "example 2: expected every prefix"),
        (pickle.dumps(([[1, 2], [9]], [3, 2])), "example 1: expected every prefix"),
    ],
)
def test_a_bad_test_file_names_its_fault(tmp_path, content, cause):
    (tmp_path / "test.txt").write_bytes(content)
    with pytest.raises(SessgnnError, match=cause):
        read_prefixes_as_sessions(tmp_path / "test.txt", 1)


def test_prefixes_of_two_clicks_or_more(tmp_path):
    sessions = [[1, 2, 3, 4], [1, 2, 3]]
    write_benchmark(tmp_path / "toy", TRAIN, sessions, min_prefix=2)
    assert read_prefixes_as_sessions(tmp_path / "toy/test.txt", 2) == sessions
