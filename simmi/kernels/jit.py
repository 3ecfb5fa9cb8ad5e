"""The decorators that compile kernels and their helpers."""

import multiprocessing
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import overload

from simmi.collector import collecting_afterwards
from simmi.kernels.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

# `signed(2)` keeps Numba from compiling a callee afresh for the literal 2, and an `unsigned` index
# needs no test for counting from the end.
signed: Any = np.int64
unsigned: Any = np.uint64

_OPTIONS = {
    "fastmath": {"contract", "reassoc"},  # the full set would make isnan false
    "error_model": "numpy",  # dividing by zero gives infinity or NaN
    "no_cfunc_wrapper": True,
}


def kernel(function: F) -> F:
    """Compile a function that Python calls, and keep its machine code on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    dispatcher._compiler.compile = collecting_afterwards()(dispatcher._compiler.compile)
    return dispatcher


def helper(function: F) -> F:
    """Compile a function that only kernels call. It may not allocate, so it counts no references.

    Helpers have no entry for Python, to save compiling it: calling one from Python crashes.
    """
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined(function: F) -> F:
    """A helper that is always merged into its caller, so that vectors stay in registers."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)


def allocating(function: F) -> F:
    """A helper that makes or returns arrays."""
    return numba.njit(no_cpython_wrapper=True, _nrt=True, **_OPTIONS)(function)


def formula(function: F) -> F:
    """Pasted into each caller, and never compiled on its own: for a few lines, or to save a level of callers."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def by_class(compiled_as: Callable[[Any], Any]) -> Any:
    """One compiled name for several functions, which are put in its `versions` by their first argument's class.

    That argument is a NamedTuple. (A kernel that is passed a function instead misses the cache.)
    """

    def generic(first: Any, *args: Any) -> Any:
        raise TypeError("only kernels call this")

    versions = vars(generic)["versions"] = {}
    options = {name: value for name, value in compiled_as(generic).targetoptions.items() if name != "nopython"}

    @overload(generic, strict=False, jit_options=options)
    def choose(first: Any, *args: Any) -> Any:
        return versions[first.instance_class].py_func

    return generic


class _Announcer(event.Listener):
    """Explains the wait, once, when a kernel is not in the cache."""

    announced = multiprocessing.current_process().name != "MainProcess"  # workers keep quiet

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not self.announced and module.startswith(__package__):
            self.announced = True
            print("Compiling the kernels that this job needs (first use only)...", file=sys.stderr, flush=True)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
