"""What all results share: they show themselves in a terminal or a notebook, and turn into JSON."""

import json
from abc import ABC, abstractmethod
from typing import Any

from simmi.report.common.document import Block, to_html, to_text
from simmi.report.common.tables import plain


class Shown(ABC):
    @abstractmethod
    def _blocks(self) -> list[Block]:
        """The summary for people."""

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """The content of `to_dict`, with its tables and arrays as they are."""

    def __repr__(self) -> str:
        return to_text(self._blocks())

    def _repr_html_(self) -> str:
        return to_html(self._blocks())

    def to_dict(self) -> dict[str, Any]:
        """Everything as lists, numbers and texts: unrounded, with None for what is missing."""
        return plain(self.record())

    def to_json(self) -> str:
        """`to_dict` as JSON text, which is what `--json` prints."""
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)
