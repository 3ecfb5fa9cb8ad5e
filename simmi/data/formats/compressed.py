"""Text files that are compressed."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from simmi.errors import InputError, listing


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:  # the member stays open
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        names = [name for name in names if not Path(name).name.startswith(".")]  # macOS adds such files
        if len(names) != 1:
            raise InputError(f"the archive must hold one file, and holds {listing(names, most=3) or 'none'}")
        return archive.open(names[0])


OPENERS: dict[str, Callable[[Path], IO[bytes] | BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def unpacked(path: Path, largest: int) -> bytes:
    with OPENERS[path.suffix.lower()](path) as file:
        content = file.read(largest + 1)
    if len(content) > largest:
        raise InputError(f"unpacked, the file is past the limit of {largest / 1e6:,.0f} MB")
    return content
