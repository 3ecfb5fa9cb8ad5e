"""Checks of the options that several public functions take."""

from collections.abc import Mapping

from simmi.errors import InputError, option


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"{option('level')} must lie between 0 and 1, such as 0.05, not {level:g}")


def first_given(options: Mapping[str, object]) -> str | None:
    """The first of these options that is not None, as the user would type it."""
    return next((option(keyword) for keyword, value in options.items() if value is not None), None)
