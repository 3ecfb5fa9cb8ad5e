"""How kernels are compiled and cached.

Numba's cache watches only the file of the function that it holds, so an edit to a callee would
leave old code running. The cache folder is therefore named after the text of every kernel file.
"""

import hashlib
import multiprocessing
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# `signed(2)` keeps Numba from compiling a callee afresh for the literal 2, and an `unsigned` index
# needs no test for counting from the end.
signed: Any = np.int64
unsigned: Any = np.uint64

# Full fastmath would make isnan false.
_OPTIONS = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> str | None:
    """The first writable place for this exact kernel source, if there is one."""
    here = Path(__file__).parent
    source = b"".join(path.read_bytes() for path in sorted(here.rglob("*.py")))
    name = "kernels-" + hashlib.sha256(source).hexdigest()[:16]
    for root in (numba.config.CACHE_DIR, here / "__pycache__", platformdirs.user_cache_dir("simmi")):
        if root:
            folder = Path(root, name)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            except OSError:
                continue
            return str(folder)
    return None


CACHE_FOLDER = _cache_folder()


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, CACHE_FOLDER
    try:
        return numba.njit(nogil=True, cache=CACHE_FOLDER is not None, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def helper(function: F) -> F:
    """Compile a function that only kernels call. It may not allocate, so it counts no references."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined(function: F) -> F:
    """A helper that is always merged into its caller, so that vectors stay in registers."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)


def allocating(function: F) -> F:
    """A helper that makes or returns arrays."""
    return numba.njit(no_cpython_wrapper=True, _nrt=True, **_OPTIONS)(function)


class _Announcer(event.Listener):
    """Explains the wait, once, when a kernel is not in the cache."""

    announced = multiprocessing.current_process().name != "MainProcess"  # workers keep quiet

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.announced = True
            print("Compiling the kernels that this job needs (first use only)...", file=sys.stderr, flush=True)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
