import codecs
import gzip
import zlib
from pathlib import Path

from sessgnn.errors import SessgnnError

MAX_BYTES = 16 << 30
MAX_ROWS = 500_000_000
SEPARATORS = ",;\t|"
_BLOCK = 1 << 24


def check_file(path: Path) -> None:
    if not path.is_file():
        fault = "is a folder" if path.is_dir() else "does not exist"
        raise SessgnnError(f"{path.absolute()} {fault}. Give the path of a file.")
    if path.stat().st_size == 0:
        raise SessgnnError(f"{path} is empty. Export it again.")
    _check_size(path, path.stat().st_size)


def check_rows(label: object, rows: int) -> None:
    if rows > MAX_ROWS:
        raise SessgnnError(f"{label} has over {MAX_ROWS:,} rows, the limit. Use its latest part.")


def read_text(path: Path, encoding: str) -> bytes:
    """The file's text, unzipped, as UTF-8 with no byte-order mark and with ``\\n`` line ends."""
    raw = _unzip(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    fix = "Save it as UTF-8 text, or set data.encoding or data.format."
    try:
        ready = encoding == "utf-8" and raw.isascii()  # Saves two copies of a large file.
        text = bytes(raw) if ready else raw.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise SessgnnError(f"Bad option 'data.encoding={encoding}': no such encoding.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise SessgnnError(f"{path}, line {line}: this is not {encoding} text. {fix}") from None
    if (zero := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, zero) + 1
        raise SessgnnError(f"{path}, line {line}: a zero byte, as in a binary file. {fix}")
    if text.isspace() or not text:
        raise SessgnnError(f"{path} is empty. Export it again.")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _unzip(path: Path) -> bytearray:
    raw = bytearray()
    try:
        with gzip.open(path) as file:
            while block := file.read(_BLOCK):
                raw += block
                _check_size(path, len(raw))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise SessgnnError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None
    return raw


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise SessgnnError(
            f"{path} holds over {MAX_BYTES >> 30} GiB, the limit. Use its latest part."
        )
