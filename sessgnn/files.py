"""Writes files and folders whole or not at all."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sessgnn.errors import SessgnnError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yields a place to write a file or a folder, which then moves to ``path`` in one step."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
            draft = Path(scratch, path.name)
            yield draft
            for file in draft.iterdir() if draft.is_dir() else [draft]:
                # Or a power cut could keep the name and lose the bytes.
                with file.open("r+b") as handle:
                    os.fsync(handle.fileno())
            if draft.is_dir() and path.is_dir():
                path.rmdir()  # Only if it is empty. Windows would not replace even that.
            draft.replace(path)
    except Exception as error:  # Libraries wrap the system's error in their own.
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code).lower() in str(error).lower():
                raise OSError(code, os.strerror(code), str(path)) from None
        raise


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise SessgnnError(f"{path} already exists. Choose another name, or pass --overwrite.")


def write_json(path: Path, content: Any) -> None:
    with staged(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")
