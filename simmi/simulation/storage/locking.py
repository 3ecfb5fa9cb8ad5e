"""Taking turns with other runs that share a folder."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLease

_KERNEL_ENOTSUPP = 524  # Linux's own "not supported", which some network file systems let through
_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, _KERNEL_ENOTSUPP}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Where the file system has no locks, a marker file that only one run can create serves as one.

    Its holder keeps renewing it, so that of a run that was killed soon lapses.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".simmi-lock"))
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            stack.enter_context(SoftFileLease(folder / ".simmi-lease"))
        yield
