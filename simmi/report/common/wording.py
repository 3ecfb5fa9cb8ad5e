"""Small pieces of English, and users' text made safe to show."""

import re
from collections.abc import Sequence

SMALLEST_P_SHOWN = 0.001

# A terminal obeys the C0 and C1 control codes, and Unicode's direction overrides reorder the rest of a line.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""The text on one line: a tab or line break becomes a space, and any other control an escape such as `\x1b`."""

    def harmless(match: re.Match[str]) -> str:
        character = match[0]
        return " " if character.isspace() else character.encode("unicode_escape").decode()

    return _CONTROL_CHARACTERS.sub(harmless, text)


def count_of(n: int, one: str, many: str = "") -> str:
    """'1 item' or '2,000 items'. Give `many` for an irregular plural."""
    noun = one if n == 1 else many or f"{one}s"
    return f"{n:,} {noun}"


def in_words(words: list[str], most: int = 15) -> str:
    """'a, b and c'. Past `most` words, the list ends with 'and 7 more'."""
    if len(words) > most:
        named = words[: most - 1]
        words = [*named, f"{len(words) - len(named)} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def shortened(name: str, most: int) -> str:
    """At most that many characters. The middle goes, since names in a series often differ only at one end."""
    if len(name) <= most:
        return name
    head = most // 2
    return f"{name[:head]}…{name[head + 1 - most :]}"


def sentences(*parts: str) -> str:
    """A paragraph of the parts that are not empty."""
    return " ".join(part for part in parts if part)


def reversal(items: Sequence[str]) -> str:
    """The sentence that names the reverse-keyed items, if there are any."""
    if not items:
        return ""
    subject = "it points" if len(items) == 1 else "they point"
    return f"Total scores count {in_words(list(items))} in reverse, since {subject} against the trait."


def p_text(p: float) -> str:
    """A p-value in APA style."""
    if p < SMALLEST_P_SHOWN:
        return "p < .001"
    return f"p = {p:.3f}".replace("0.", ".")
