"""A user's file as text."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from simmi.errors import InputError

_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]  # what spreadsheets and editors save by default
_BYTE_ORDER_MARK = "\ufeff"


def require_file(path: Path, largest: int) -> None:
    """Refuse a file that is absent, empty or over `largest` bytes."""
    if not path.exists() or path.is_dir():
        raise InputError(f"{path}: there is no such file")
    size = path.stat().st_size
    if not size:
        raise InputError(f"{path}: the file is empty")
    if size > largest:
        raise InputError(f"{path}: the file is past the limit of {largest / 1e6:,.0f} MB")


def read_text(path: Path, largest: int) -> str:
    require_file(path, largest)
    return as_text(path.read_bytes(), path)


def as_text(content: bytes, path: Path) -> str:
    """The text, in the first encoding that is valid for the whole file, with plain line ends."""
    # Data are not prose, so the library's judgement of what looks like language is turned off.
    decoded = from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if decoded is None:
        raise InputError(f"{path}: this is not a text file that simmi can read; save it as UTF-8")
    return str(decoded).lstrip(_BYTE_ORDER_MARK).replace("\r\n", "\n").replace("\r", "\n")
