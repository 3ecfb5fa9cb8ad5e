"""A result as a list of blocks, which shows in a terminal, a notebook or a self-contained page."""

import base64
import textwrap
from typing import NamedTuple, TypeAlias

import pandas as pd

from simmi.report.common.tables import as_text, is_wordy, texts


class Heading(NamedTuple):
    text: str


class Lead(NamedTuple):
    """The paragraph to read first."""

    text: str


class Image(NamedTuple):
    png: bytes
    caption: str
    inches: float  # wide


Block: TypeAlias = str | Heading | Lead | Image | pd.DataFrame


def to_text(blocks: list[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, pd.DataFrame):
            parts.append(as_text(block) + "\n\n")
        elif isinstance(block, Heading):
            parts.append(f"{block.text}\n{'-' * min(len(block.text), 100)}\n")
        elif not isinstance(block, Image):
            text = block if isinstance(block, str) else block.text
            parts.append(textwrap.fill(text, 100, break_on_hyphens=False, break_long_words=False) + "\n\n")
    return "".join(parts).rstrip()


def to_html(blocks: list[Block], title: str | None = None) -> str:
    """A whole page if it has a title; otherwise a fragment, for a notebook."""
    from jinja2 import Environment, PackageLoader

    def view(block: Block) -> dict[str, object]:
        if isinstance(block, pd.DataFrame):
            header, *rows = texts(block)
            left = [is_wordy([row[i] for row in rows]) for i in range(len(header))]
            marked = block["flagged"].eq(True).tolist() if "flagged" in block else [False] * len(rows)
            return {"kind": "table", "header": header, "rows": list(zip(rows, marked)), "left": left}
        if isinstance(block, Image):
            return {
                "kind": "image",
                "data": base64.b64encode(block.png).decode(),
                "text": block.caption,
                "width": round(100 * block.inches),
            }
        return {"kind": type(block).__name__.lower(), "text": block if isinstance(block, str) else block.text}

    environment = Environment(loader=PackageLoader("simmi.report", "."), autoescape=True, trim_blocks=True)
    return environment.get_template("page.html").render(title=title, blocks=[view(block) for block in blocks])


def count_of(n: int, one: str, many: str = "") -> str:
    return f"{n:,} {one if n == 1 else many or one + 's'}"


def in_words(words: list[str], most: int = 15) -> str:
    """'a, b and c'."""
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def p_text(p: float) -> str:
    return "p < .001" if p < 0.001 else f"p = {p:.3f}".replace("0.", ".")
