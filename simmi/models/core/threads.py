"""A BLAS product differs in its last bits with the thread count, so results are computed on one thread."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1, user_api="blas")
