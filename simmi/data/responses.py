"""One data set, ready to fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

MISSING = -1  # the code of a missing answer; categories count from 0

# Stated limits, set above what users bring. Time and memory are measured up to them.
MOST_ITEMS = 300
MOST_GROUPS = 50
MOST_FACTORS = 6
MOST_ANSWERS = 200_000_000  # people x items
MOST_DIFFERENCES = 10_000  # item parameters x (groups - 1)


@dataclass(frozen=True, eq=False)
class Responses:
    """Scores as an (items, people) array, with people sorted by group and the reference group first.

    Binary answers are int8 (0, 1 or `MISSING`); continuous indicators are complete float64.
    """

    scores: np.ndarray
    bounds: np.ndarray  # group g is people bounds[g] to bounds[g + 1]
    items: tuple[str, ...]
    groups: tuple[str, ...]

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    def of_group(self, g: int) -> "Responses":
        scores = np.ascontiguousarray(self.scores[:, self.bounds[g] : self.bounds[g + 1]])
        return Responses(scores, np.array([0, scores.shape[1]]), self.items, self.groups[g : g + 1])

    def answering(self) -> "Responses":
        """Without the people who answered nothing."""
        answered = self.scores.max(axis=0) != MISSING
        if answered.all():
            return self
        bounds = np.append(0, answered.cumsum())[self.bounds]
        return Responses(np.ascontiguousarray(self.scores[:, answered]), bounds, self.items, self.groups)

    def to_frame(self) -> "pd.DataFrame":
        """A `group` column and the items."""
        import pandas as pd

        frame = pd.DataFrame(self.scores.T, columns=list(self.items))
        if self.scores.dtype == np.int8 and (self.scores == MISSING).any():
            frame = frame.astype("Int8").mask(frame == MISSING)
        frame.insert(0, "group", np.repeat(self.groups, self.sizes))
        return frame
