"""The ways in which simmi stops, and the wording of its refusals."""

import shlex
from collections.abc import Iterable
from contextvars import ContextVar
from difflib import get_close_matches

ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


class InputError(ValueError):
    """Bad input. The message names the place and the cure; the command line exits with status 2.

    Examples
    --------
    >>> import simmi
    >>> try:
    ...     simmi.analyze("absent.csv", group="group")
    ... except simmi.InputError as error:
    ...     print(error)
    absent.csv: there is no such file
    """


class NoSolution(Exception):
    """A fit that a method needs does not exist for this data set. The message is the reason."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which stops a run just as Ctrl-C does."""


def option(keyword: str, *values: str) -> str:
    """An option as this user would type it: `--cut-score` on the command line, `cut_score=` in Python.

    With `values`, it is ready to paste: `--exclude age sex`, or `exclude=['age', 'sex']`.
    """
    if ON_COMMAND_LINE.get():
        return shlex.join([f"--{keyword.replace('_', '-')}", *values])
    if not values:
        return f"{keyword}="
    return f"{keyword}={values[0]!r}" if len(values) == 1 else f"{keyword}={list(values)!r}"


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the choices."""
    by_lower_case = {name.casefold(): name for name in known}
    nearest = get_close_matches(typed.casefold(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {listing(by_lower_case.values())}."


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, cut short so that a message stays on a line."""
    words = [str(name) for name in names]
    shown = ", ".join(words[:most])
    return f"{shown} and {len(words) - most} more" if len(words) > most else shown
