"""Writing a study's tables, figures and page into a folder, and losing nothing that was there.

Unless it is forced, simmi replaces only files that it wrote, and no summary with one of fewer replications.
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import pandas as pd

from simmi.errors import InputError, listing, option
from simmi.files import is_one_of
from simmi.report.common.tables import as_csv
from simmi.report.study.summary import StudyTables
from simmi.simulation.outcomes.past_summary import SUMMARY, PastSummary
from simmi.simulation.storage import own_files
from simmi.simulation.storage.format_1_outputs import has_format_1_summary, recognised_outputs
from simmi.simulation.storage.locking import locked

FAILURES = "failures.csv"
# Which of the figures a run draws is known only at its end.
RUN_OUTPUTS = (SUMMARY, FAILURES, "fdr.png", "power.png", "rejection_rate.png")
_MOST_NAMED = 4  # files in a message


def summary_files(study: StudyTables) -> dict[str, bytes]:
    return {SUMMARY: as_csv(study.summary), FAILURES: as_csv(study.failures)}


class OutputFolder:
    """Call the `require_` methods before any work, then `open`, and `write` while holding the folder's lock."""

    def __init__(self, path: Path, force: bool) -> None:
        self.path = path
        self.force = force
        self.past_summary = PastSummary.read(path)
        # Format 1 kept no record of what it wrote. Git can also bring back its summary beside a newer record.
        unrecorded = not own_files.has_record(path) or has_format_1_summary(path)
        self._from_format_1 = recognised_outputs(path) if unrecorded else {}

    def require_replaceable(self, names: Collection[str], inputs: Collection[Path] = ()) -> None:
        """Refuse if writing under one of these names would lose a file of the user's."""
        names = [*names, own_files.RECORD]
        for name in names:
            self._require_place_for(self.path / name, inputs)
        foreign = [name for name in own_files.foreign(self.path, names) if name not in self._from_format_1]
        if foreign and not self.force:
            raise self._refusal_to_replace(foreign)

    def _require_place_for(self, file: Path, inputs: Collection[Path]) -> None:
        """What even force does not allow."""
        cure = f"use another {option('out')}"
        for folder in (self.path, file.parent):
            if folder.exists() and not folder.is_dir():
                raise InputError(f"{folder} is a file, where a folder is needed; {cure}")
        if file.is_dir():
            raise InputError(f"{file} is a folder, where a file is to be written; {cure}")
        if is_one_of(file, inputs):
            raise InputError(f"{file}: this job reads that file, so it cannot replace it; {cure}")

    def _refusal_to_replace(self, names: list[str]) -> InputError:
        return InputError(
            f"{self.path}: simmi did not write {listing(names, _MOST_NAMED)} as found there. "
            f"Move what is yours, use another {option('out')}, or replace it with {option('force')}"
        )

    def require_unedited_summary(self, summarise: Callable[[], pd.DataFrame]) -> None:
        """A summary of format 1 has no checksum, but an edit shows against a summary of what is stored."""
        if self.force or SUMMARY not in self._from_format_1 or own_files.is_own(self.path, SUMMARY):
            return
        if self.past_summary.contradicts(summarise()):
            raise self._refusal_to_replace([SUMMARY])

    def replications_at_stake(self, summary: pd.DataFrame) -> int:
        """How many more the folder's summary covers, as it is now, than this one. 0 under force."""
        return 0 if self.force else PastSummary.read(self.path).replications_beyond(summary)

    def open(self) -> None:
        """Make the folder, and record format 1's files as simmi's before what they are known by is replaced."""
        self.path.mkdir(parents=True, exist_ok=True)
        if self._from_format_1:
            with locked(self.path):
                own_files.record_as_own(self.path, self._from_format_1)
            self._from_format_1 = {}

    def write(self, files: Mapping[str, bytes]) -> None:
        self.require_replaceable(files)  # again, since the user may have been at work meanwhile
        own_files.write_own(self.path, files)

    def holds(self, files: Mapping[str, bytes]) -> bool:
        paths = {self.path / name: content for name, content in files.items()}
        return all(path.is_file() and path.read_bytes() == content for path, content in paths.items())
