from dataclasses import dataclass
from pathlib import Path

import pooch
from pydantic import PositiveInt

from sessgnn.data.click_log import ClickLog
from sessgnn.data.download import obtain_files
from sessgnn.data.pickles import read_prefixes_as_sessions, read_whole_sessions


@dataclass(frozen=True)
class Benchmark:
    """A published split, in the two pickles that the papers' repositories share.

    Attributes:
        name: The files lie in ``root/name``.
        url: The folder to download missing files from.
        train_sha256: Checksum of ``all_train_seq.txt``.
        test_sha256: Checksum of ``test.txt``.
        root: Default: the user's cache folder.
        min_prefix: The shortest prefix that the benchmark makes an example of.
    """

    name: str
    url: str
    train_sha256: str
    test_sha256: str
    root: str | None = None
    min_prefix: PositiveInt = 1

    def load(self) -> ClickLog:
        root = Path(self.root).expanduser() if self.root else pooch.os_cache("sessgnn")
        checksums = {"all_train_seq.txt": self.train_sha256, "test.txt": self.test_sha256}
        train, test = obtain_files(root / self.name, self.url, checksums)
        return ClickLog.from_lists(
            read_whole_sessions(train),
            read_prefixes_as_sessions(test, self.min_prefix),
            self.min_prefix,
        )
