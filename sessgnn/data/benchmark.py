from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl
import pooch
from pydantic import PositiveInt

from sessgnn.data.click_log import ClickLog
from sessgnn.data.download import obtain_files
from sessgnn.data.pickles import read_categories, read_prefixes_as_sessions, read_whole_sessions
from sessgnn.data.side import SideInformation
from sessgnn.errors import SessgnnError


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
        item_features: ``[category]``, for a benchmark that has the next two.
        category_url: The folder that holds ``category.txt``.
        category_sha256: Its checksum.
    """

    name: str
    url: str
    train_sha256: str
    test_sha256: str
    root: str | None = None
    min_prefix: PositiveInt = 1
    item_features: list[Literal["category"]] | None = None
    category_url: str | None = None
    category_sha256: str | None = None

    def load(self) -> ClickLog:
        root = Path(self.root).expanduser() if self.root else pooch.os_cache("sessgnn")
        checksums = {"all_train_seq.txt": self.train_sha256, "test.txt": self.test_sha256}
        train, test = obtain_files(root / self.name, self.url, checksums)
        log = ClickLog.from_lists(
            read_whole_sessions(train),
            read_prefixes_as_sessions(test, self.min_prefix),
            self.min_prefix,
        )
        if not self.item_features:
            return log
        if self.category_url is None or self.category_sha256 is None:
            raise SessgnnError(f"{self.name} has no categories for data.item_features.")
        checksum = {"category.txt": self.category_sha256}
        (file,) = obtain_files(root / self.name, self.category_url, checksum)
        pairs = list(read_categories(file).items())
        items = pl.DataFrame(pairs, ["item", "category"], orient="row").cast(pl.String)
        # The file lists only items that are clicked later, so it must not add to the catalogue.
        return log.with_side(SideInformation({"category": "category"}, items), ())
