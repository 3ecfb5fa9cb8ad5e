"""Text files that are compressed."""

import zipfile
from importlib import import_module
from pathlib import Path
from typing import IO

from simmi.errors import InputError, listing

_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # loaded on demand, since some builds of Python lack one
SUFFIXES = (*_MODULES, ".zip")


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:  # the member stays open
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        names = [name for name in names if not Path(name).name.startswith(".")]  # macOS adds such files
        if len(names) != 1:
            raise InputError(f"the archive must hold one file, and holds {listing(names, most=3) or 'none'}")
        return archive.open(names[0])


def unpacked(path: Path, largest: int) -> bytes:
    module = _MODULES.get(path.suffix.lower())
    with import_module(module).open(path) if module else _open_zip(path) as file:
        content = file.read(largest + 1)
    if len(content) > largest:
        raise InputError(f"unpacked, the file is past the limit of {largest / 1e6:,.0f} MB")
    return content
