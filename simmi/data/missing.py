"""The codes that a user names as missing values."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from simmi.data.cells import number_of, token, value_labels
from simmi.data.names import as_list, select
from simmi.data.tables import RawTable
from simmi.errors import InputError, option

Code: TypeAlias = str | float
Codes: TypeAlias = Code | Sequence[Code] | Mapping[str, Code | Sequence[Code]]

_NON_RESPONSE = re.compile(
    r"missing|refus|declin|unknown|omit|skip|invalid|blank|prefer not|(do not|don.?t) know|^(dk|na|n/a)$"
    r"|no (answer|response|opinion|data)|not (applicable|answered|asked|administered|reached|stated|reported|given)"
)


def means_no_response(label: str) -> bool:
    """Whether a label is one that surveys give to a missing value."""
    return bool(_NON_RESPONSE.search(label.casefold()))


@dataclass(frozen=True)
class MissingCodes:
    """Those of one column."""

    tokens: frozenset[str] = frozenset()
    numbers: frozenset[float] = frozenset()

    @classmethod
    def of(cls, tokens: Iterable[str]) -> "MissingCodes":
        tokens = frozenset(tokens)
        numbers = {number for number in map(number_of, tokens) if number is not None}
        # Stored in single precision, as Stata does by default, -9.9 is -9.899999618530273.
        with np.errstate(over="ignore"):
            numbers |= {float(np.float32(number)) for number in numbers}
        numbers |= {float(text) for text in tokens if re.fullmatch(r"[-+]?inf(inity)?", text)}
        return cls(tokens, frozenset(numbers))

    def __contains__(self, text: str) -> bool:
        return text in self.tokens or (bool(self.numbers) and number_of(text) in self.numbers)


NO_CODES = MissingCodes()


@dataclass(frozen=True, eq=False)
class Missing:
    """Those of a whole table. A code with a value label may be named by either."""

    table: RawTable
    everywhere: list[str]  # tokens
    by_column: dict[int, list[str]]

    @classmethod
    def parse(cls, given: Codes | None, table: RawTable, reserved: Collection[int]) -> "Missing":
        """From `CODE`, `COLUMNS=CODE` or a dict of the latter. Ranges and patterns pass over the `reserved`."""
        if isinstance(given, Mapping):
            entries = [f"{columns}={code}" for columns, codes in given.items() for code in as_list(codes)]
        else:
            entries = as_list(given)
        everywhere = []
        by_column: dict[int, list[str]] = {}
        for entry in entries:
            columns, _, code = entry.rpartition("=")
            if not columns:
                everywhere.append(token(entry))
            for position in select(columns, table.names, option("missing"), reserved) if columns else ():
                by_column.setdefault(position, []).append(token(code))
        return cls(table, everywhere, by_column)

    def of_column(self, position: int) -> MissingCodes:
        return self._codes(position, self.everywhere + self.by_column.get(position, []))

    def named_for(self, position: int) -> MissingCodes:
        """Only the codes that were given with this column's name."""
        return self._codes(position, self.by_column.get(position, []))

    def _codes(self, position: int, tokens: list[str]) -> MissingCodes:
        if not tokens:
            return NO_CODES
        labelled = [code for code, label in value_labels(self.table, position).items() if token(label) in tokens]
        return MissingCodes.of(tokens + labelled)

    def refuse_faults(self, positions: Iterable[int]) -> None:
        """A spreadsheet's error is a missing value only if the user says so."""
        for position in positions:
            for fault in self.table.faults.get(position, []):
                place = f"column '{self.table.names[position]}', row {fault.row}"
                if not fault.text.startswith("#"):
                    raise InputError(
                        f"{place}: the formula {fault.text:.40} has no stored value. Open the workbook in a "
                        "spreadsheet program and save it."
                    )
                if token(fault.text) not in self.of_column(position):
                    raise InputError(
                        f"{place}: the cell holds the error {fault.text}. Correct it, or give "
                        f"{option('missing', fault.text)}."
                    )
