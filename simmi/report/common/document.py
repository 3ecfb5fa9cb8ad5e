"""A result as a list of blocks, which shows in a terminal, a notebook or a self-contained page."""

import base64
import textwrap
from typing import NamedTuple, TypeAlias

import pandas as pd

from simmi.report.common.charts import Forest, HeatMap
from simmi.report.common.tables import TextTable, as_text
from simmi.report.common.wording import printable

_TERMINAL_WIDTH = 100
_PAGE_PIXELS_PER_INCH = 100


class Heading(NamedTuple):
    text: str


class Lead(NamedTuple):
    """A paragraph to read first."""

    text: str
    is_warning: bool = False


class Note(NamedTuple):
    """Small print."""

    text: str


class Reply(NamedTuple):
    """A paragraph that starts with the question that it answers."""

    question: str
    text: str


class KeyEntry(NamedTuple):
    colour: str
    symbol: str
    name: str


class Image(NamedTuple):
    """The browser draws the title and the key, so names there can be in any script."""

    png: bytes
    caption: str
    inches: float  # wide
    title: str = ""
    key: tuple[KeyEntry, ...] = ()


class Gallery(NamedTuple):
    """Images side by side."""

    images: list[Image]


# A plain string is a paragraph.
Block: TypeAlias = str | Heading | Lead | Note | Reply | pd.DataFrame | Image | Gallery | Forest | HeatMap


def to_text(blocks: list[Block]) -> str:
    """The blocks for a terminal, without their pictures."""
    return "".join(_block_as_text(block) for block in blocks).rstrip()


def _block_as_text(block: Block) -> str:
    if isinstance(block, Image | Gallery | Forest | HeatMap):
        return ""
    if isinstance(block, pd.DataFrame):
        return as_text(block) + "\n\n"
    text = printable(block if isinstance(block, str) else block.text)
    if isinstance(block, Heading):
        underline = "-" * min(len(text), _TERMINAL_WIDTH)
        return f"{text}\n{underline}\n"
    if isinstance(block, Reply):
        text = f"{block.question} {text}"
    return textwrap.fill(text, _TERMINAL_WIDTH, break_on_hyphens=False, break_long_words=False) + "\n\n"


def to_html(blocks: list[Block], title: str | None = None) -> str:
    """A whole page if it has a title; otherwise a fragment, for a notebook."""
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader("simmi.report", "common"), autoescape=True, trim_blocks=True)
    environment.filters |= {
        "printable": printable,
        "base64": lambda content: base64.b64encode(content).decode(),
        "pixels": lambda inches: round(_PAGE_PIXELS_PER_INCH * inches),
    }
    return environment.get_template("page.html").render(title=title, blocks=[_for_template(one) for one in blocks])


class _Table(NamedTuple):
    text: TextTable
    highlighted: list[bool]  # for each row


def _for_template(block: Block) -> tuple[str, object]:
    """The name by which page.html knows this kind of block, and what it needs to show it."""
    if isinstance(block, pd.DataFrame):
        highlighted = block["flagged"].eq(True).tolist() if "flagged" in block else [False] * len(block)
        return "Table", _Table(TextTable.of(block), highlighted)
    return type(block).__name__, block
