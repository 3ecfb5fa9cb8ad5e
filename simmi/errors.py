"""The ways in which simmi stops, and the wording of its refusals."""

from collections.abc import Iterable
from contextvars import ContextVar
from difflib import get_close_matches

ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


class InputError(ValueError):
    """Bad input. The message names the place and the cure; the command line exits with status 2."""


class NoSolution(Exception):
    """A fit that a method needs does not exist for this data set. The message is the reason."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which stops a run just as Ctrl-C does."""


def option(keyword: str) -> str:
    """An option as this user would type it: `--cut-score` on the command line, `cut_score=` in Python."""
    return f"--{keyword.replace('_', '-')}" if ON_COMMAND_LINE.get() else f"{keyword}="


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the choices."""
    by_case = {name.casefold(): name for name in known}
    if close := get_close_matches(typed.casefold(), by_case, n=1):
        return f"Did you mean '{by_case[close[0]]}'?"
    return f"Choose from: {listing(by_case.values())}."


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, cut short so that a message stays on a line."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
