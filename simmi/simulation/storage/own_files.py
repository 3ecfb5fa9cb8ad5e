"""Which files in a folder simmi wrote, and so may replace.

A record in the folder lists the name and checksum of every version that simmi has written. A line is added before
its file is written and is never removed, so the record holds after a kill, and can be read while other runs write.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from simmi.files import write_whole

RECORD = "simmi-written.txt"
_HEADING = "# The files that simmi wrote here, by SHA-256. It replaces no others unless it is forced to."


def _line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _recorded(folder: Path) -> list[str]:
    """The record's lines, heading first; none if there is no record."""
    path = folder / RECORD
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []
    return lines if lines[:1] == [_HEADING] else []


def has_record(folder: Path) -> bool:
    return bool(_recorded(folder))


def is_own(folder: Path, name: str) -> bool:
    """Whether the file is, to the byte, one that simmi wrote under that name."""
    if name == RECORD:
        return has_record(folder)
    path = folder / name
    return path.is_file() and _line(name, path.read_bytes()) in _recorded(folder)


def foreign(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of the names that are taken by something that simmi did not write, or that has been edited since."""
    return [name for name in names if os.path.lexists(folder / name) and not is_own(folder, name)]


def record_as_own(folder: Path, files: Mapping[str, bytes]) -> None:
    """The caller holds the folder's lock."""
    recorded = _recorded(folder) or [_HEADING]
    added = [line for line in map(_line, files.keys(), files.values()) if line not in recorded]
    if added:
        write_whole(folder / RECORD, "".join(f"{line}\n" for line in recorded + added).encode())


def write_own(folder: Path, files: Mapping[str, bytes]) -> None:
    """Record the files, then write them. The caller holds the folder's lock."""
    record_as_own(folder, files)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_whole(folder / name, content)
