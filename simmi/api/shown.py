"""What all results share."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from simmi.errors import InputError
from simmi.files import FilePath, output_path
from simmi.report.common.document import Block, to_html, to_text
from simmi.report.common.tables import plain


class Shown(ABC):
    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    @abstractmethod
    def record(self) -> dict[str, Any]: ...

    def __repr__(self) -> str:
        return to_text(self._blocks())

    def _repr_html_(self) -> str:
        return to_html(self._blocks())

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: unrounded, with None for what is missing."""
        return plain(self.record())

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)


def plot_path(path: FilePath | None) -> Path | None:
    return None if path is None else output_path(path, (".png", ".pdf", ".svg"))


def save_plot(path: Path | None, draw: Any) -> None:
    """`draw` fills one Axes."""
    if path:
        from simmi.report.common.figures import panels, rendered

        figure, (ax,) = panels(1)
        draw(ax=ax)
        path.write_bytes(rendered(figure, path.suffix.lower()[1:], dpi=200))


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"--level must lie between 0 and 1, such as 0.05, not {level:g}")
