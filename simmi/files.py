"""Writing files so that nothing of the user's is lost."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

from simmi.errors import InputError

FilePath = str | os.PathLike[str]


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
    for source in inputs:
        is_file = isinstance(source, str | os.PathLike) and Path(source).exists()
        if is_file and target.exists() and target.samefile(str(source)):
            raise InputError(f"{target}: this job reads that file, so give the output another name")
    return target


def write_whole(path: Path, content: bytes, durable: bool = False) -> None:
    """Write under a dot name, which Parquet readers ignore, and rename."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
