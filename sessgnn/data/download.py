from collections.abc import Mapping
from pathlib import Path

import pooch

from sessgnn.errors import SessgnnError

# Seconds to connect, and to wait for more bytes.
_TIMEOUT = (5, 60)


def obtain_files(folder: Path, base_url: str, checksums: Mapping[str, str]) -> list[Path]:
    """Returns the named files in ``folder``, checked against their SHA-256 sums.

    Missing files are downloaded. A file that is already there is never replaced, so the folder
    may be read-only.
    """
    folder = folder.absolute()
    urls = {name: f"{base_url.rstrip('/')}/{name}" for name in checksums}
    missing = [name for name in checksums if not (folder / name).exists()]

    for name, expected in checksums.items():
        if name not in missing and pooch.file_hash(str(folder / name)) != expected.lower():
            raise SessgnnError(
                f"{folder / name} has the wrong checksum: it is damaged, or a copy from another "
                f"source, whose item ids differ. Move it away, or replace it with {urls[name]}"
            )

    while missing:
        name = missing[0]
        try:
            store = pooch.create(folder, "", registry=dict(checksums), urls=urls, retry_if_failed=2)
            store.fetch(name, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT))
            # It comes readable by its owner alone, and a lab shares one folder.
            (folder / name).chmod(folder.stat().st_mode & 0o666)
        except (OSError, ValueError) as error:
            wanted = "".join(f"\n  {folder / name}\n    from {urls[name]}" for name in missing)
            raise SessgnnError(
                f"Could not download {name}. Put these files in place yourself, or point "
                f"data.root or $SESSGNN_DATA at a folder that holds {folder.name}/:{wanted}\n"
                f"Cause: {error}"
            ) from None
        missing.pop(0)
    return [folder / name for name in checksums]
