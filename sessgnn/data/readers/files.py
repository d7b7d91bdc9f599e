"""Finds the files that a path stands for, and reads their bytes within the limits."""

import bz2
import codecs
import glob
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from sessgnn.errors import SessgnnError
from sessgnn.memory import memory_limit

File = Path | zipfile.Path

MAX_BYTES = 16 << 30
MAX_ROWS = 500_000_000
SEPARATORS = ",;\t|"
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_BLOCK = 1 << 24
_MEMORY_PER_BYTE = 3


def files_at(given: str | Path | Sequence[str]) -> list[Path]:
    """The files of a path, a folder at any depth, a pattern, or a list of those."""
    files: list[Path] = []
    for text in [given] if isinstance(given, str | Path) else given:
        path = Path(text).expanduser()
        paths = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        found = [file for match in paths for file in _files_under(match, match == path)]
        if not found:
            fault = "holds no data file" if path.is_dir() else "does not exist"
            raise SessgnnError(f"{path.absolute()} {fault}. Give the path of a file or a folder.")
        files += sorted(found, key=_in_natural_order)
    return list({file.resolve(): file for file in files}.values())


def with_members(paths: Sequence[Path]) -> list[File]:
    """With each zip archive's members in its place. Of several files, empty ones are left out."""
    files: list[File] = []
    for path in paths:
        if path.suffix.lower() != ".zip":
            files.append(path)
            continue
        with _whole(path):
            archive = zipfile.ZipFile(path)
        members = [zipfile.Path(archive, n) for n in archive.namelist() if _is_data(PurePath(n))]
        files += sorted((member for member in members if member.is_file()), key=_in_natural_order)
    if not (filled := [file for file in files if _size_of(file)]):
        raise SessgnnError(f"{paths[0]} is empty. Export it again.")
    check_size(paths[0], sum(_size_of(f) for f in filled if f.suffix.lower() != ".parquet"))
    return filled


def check_rows(label: object, rows: int) -> None:
    if rows > MAX_ROWS:
        raise SessgnnError(f"{label} has over {MAX_ROWS:,} rows, the limit. Use its latest part.")


def check_size(label: object, size: int) -> None:
    if size > (limit := min(MAX_BYTES, memory_limit() // _MEMORY_PER_BYTE)):
        where = "" if limit == MAX_BYTES else " with this much memory"
        raise SessgnnError(
            f"{label} holds over {limit / 2**30:.3g} GiB, the limit{where}. Use its latest part."
        )


def read_bytes(file: File) -> bytes:
    """Decompressed, if its name says so."""
    decompress = DECOMPRESSORS.get(file.suffix.lower())
    with _whole(file):
        if decompress is None:
            return file.read_bytes()
        with file.open("rb") as packed, decompress(packed) as stream:
            blocks = []
            while block := stream.read(_BLOCK):
                blocks.append(block)
                check_size(file, stream.tell())
    return b"".join(blocks)


def read_text(file: File, encoding: str) -> bytes:
    """The file's text, as UTF-8 with no byte-order mark and with ``\\n`` line ends."""
    raw = read_bytes(file)
    fix = "Save it as UTF-8 text, or set data.encoding or data.format."
    try:
        ready = encoding == "utf-8" and raw.isascii()  # Saves two copies of a large file.
        text = raw if ready else raw.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise SessgnnError(f"Bad option 'data.encoding={encoding}': no such encoding.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise SessgnnError(f"{file}, line {line}: this is not {encoding} text. {fix}") from None
    if (zero := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, zero) + 1
        raise SessgnnError(f"{file}, line {line}: a zero byte, as in a binary file. {fix}")
    if text.isspace() or not text:
        raise SessgnnError(f"{file} is empty. Export it again.")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


@contextmanager
def _whole(file: File) -> Iterator[None]:
    faults = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
    try:
        yield
    except (OSError, *faults) as error:
        if getattr(error, "errno", None):  # The system's, and not a decompressor's.
            raise
        raise SessgnnError(f"{file} is not a whole archive ({error}). Copy it again.") from None


def _files_under(path: Path, is_named: bool) -> list[Path]:
    if not is_named and not _is_data(PurePath(path.name)):
        return []
    if not path.is_dir():
        return [path]
    return [f for f in path.rglob("*") if f.is_file() and _is_data(f.relative_to(path))]


def _is_data(path: PurePath) -> bool:
    """Not what Spark, macOS, Excel or a person leaves beside the data."""
    is_aside = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return not is_aside and path.stem.lower() not in ("readme", "manifest")


def _size_of(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def _in_natural_order(file: File) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))
