"""A user's file as text."""

from pathlib import Path

from charset_normalizer import from_bytes

from simmi.errors import InputError


def require_file(path: Path, largest: int) -> None:
    if not path.exists() or path.is_dir():
        raise InputError(f"{path}: there is no such file")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    if path.stat().st_size > largest:
        raise InputError(f"{path}: the file is past the limit of {largest / 1e6:,.0f} MB")


def read_text(path: Path, largest: int) -> str:
    """The text, from any encoding that spreadsheets and editors save by default, with plain line ends."""
    require_file(path, largest)
    encodings = ["ascii", "utf_8", "utf_16", "cp1252"]
    match = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise InputError(f"{path}: this is not a text file that simmi can read; save it as UTF-8")
    return str(match).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
