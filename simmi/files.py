"""Writing files so that nothing of the user's is lost."""

import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from simmi.errors import InputError

FilePath = str | os.PathLike[str]

_TEMPORARY_NAME = ".simmi-{}.tmp"  # Parquet readers ignore a name that starts with a dot
_ANY_UUID = "[0-9a-f]" * 32
_ABANDONED_AFTER = 3600  # seconds, after which a temporary file has no live writer


def output_path(path: FilePath, suffixes: tuple[str, ...], inputs: Iterable[object] = ()) -> Path:
    """A path that may be written, checked before the work starts.

    The suffix keeps a slip from replacing data. `inputs` are what the job reads; those that are not
    paths, such as frames, are passed over.
    """
    target = Path(path)
    if target.suffix.lower() not in suffixes or target.is_dir():
        raise InputError(f"{target}: give a file name that ends in {' or '.join(suffixes)}")
    if not target.parent.is_dir():
        raise InputError(f"{target}: there is no folder {target.parent}")
    if is_one_of(target, inputs):
        raise InputError(f"{target}: this job reads that file, so give the output another name")
    return target


def is_one_of(path: Path, others: Iterable[object]) -> bool:
    """Whether the file or folder is among the others, under whatever name or link."""
    existing = [Path(other) for other in others if isinstance(other, str | os.PathLike) and Path(other).exists()]
    return path.exists() and any(path.samefile(other) for other in existing)


def write_whole(path: Path, content: bytes, durable: bool = False) -> None:
    """Write under a temporary name and rename, so that the file appears whole or not at all.

    A `durable` file also survives a power cut, at the cost of waiting for the disk.
    """
    temporary = path.with_name(_TEMPORARY_NAME.format(uuid.uuid4().hex))
    try:
        with temporary.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None  # the name that the user knows
    finally:
        temporary.unlink(missing_ok=True)


def remove_abandoned_temporaries(folder: Path) -> None:
    """Delete what `write_whole` left behind in a process that was killed."""
    for temporary in folder.glob(_TEMPORARY_NAME.format(_ANY_UUID)):
        with suppress(FileNotFoundError):  # another run was first
            if time.time() - temporary.stat().st_mtime > _ABANDONED_AFTER:
                temporary.unlink()
