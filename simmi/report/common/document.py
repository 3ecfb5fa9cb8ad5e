"""A result as a list of blocks, which shows in a terminal, a notebook or a self-contained page."""

import base64
import textwrap
from typing import NamedTuple, TypeAlias

import pandas as pd

from simmi.report.common.tables import TextTable, as_text
from simmi.report.common.wording import printable

_TERMINAL_WIDTH = 100
_PAGE_PIXELS_PER_INCH = 100


class Heading(NamedTuple):
    text: str


class Lead(NamedTuple):
    """The paragraph to read first."""

    text: str


class Image(NamedTuple):
    png: bytes
    caption: str
    inches: float  # wide


Block: TypeAlias = str | Heading | Lead | Image | pd.DataFrame  # a plain string is a paragraph


def to_text(blocks: list[Block]) -> str:
    """The blocks for a terminal, without their images."""
    return "".join(_block_as_text(block) for block in blocks).rstrip()


def _block_as_text(block: Block) -> str:
    if isinstance(block, Image):
        return ""
    if isinstance(block, pd.DataFrame):
        return as_text(block) + "\n\n"
    text = _text_of(block)
    if isinstance(block, Heading):
        underline = "-" * min(len(text), _TERMINAL_WIDTH)
        return f"{text}\n{underline}\n"
    return textwrap.fill(text, _TERMINAL_WIDTH, break_on_hyphens=False, break_long_words=False) + "\n\n"


def _text_of(block: str | Heading | Lead) -> str:
    return printable(block if isinstance(block, str) else block.text)


def to_html(blocks: list[Block], title: str | None = None) -> str:
    """A whole page if it has a title; otherwise a fragment, for a notebook."""
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader("simmi.report", "common"), autoescape=True, trim_blocks=True)
    return environment.get_template("page.html").render(
        title=title and printable(title),
        blocks=[_template_fields(block) for block in blocks],
    )


def _template_fields(block: Block) -> dict[str, object]:
    """What page.html needs to show one block."""
    if isinstance(block, pd.DataFrame):
        table = TextTable.of(block)
        highlighted = block["flagged"].eq(True).tolist() if "flagged" in block else [False] * len(block)
        return {
            "kind": "table",
            "header": table.header,
            "rows": list(zip(table.rows, highlighted)),
            "left": table.left_aligned,
        }
    if isinstance(block, Image):
        return {
            "kind": "image",
            "data": base64.b64encode(block.png).decode(),
            "text": block.caption,
            "width": round(_PAGE_PIXELS_PER_INCH * block.inches),
        }
    if isinstance(block, Heading):
        return {"kind": "heading", "text": _text_of(block)}
    return {"kind": "lead" if isinstance(block, Lead) else "paragraph", "text": _text_of(block)}
