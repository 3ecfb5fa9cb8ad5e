"""Item parameters from a table with a row for each item."""

from pathlib import Path

import numpy as np

from simmi.data.numbers import read_numbers
from simmi.data.sources import naming, read_table
from simmi.data.tables import normal_name
from simmi.errors import InputError, suggestion

# Each key of a scenario's [test], and the other names that its column may have.
_SYNONYMS = {
    "loadings": ("loading",),
    "thresholds": ("threshold",),
    "discriminations": ("discrimination", "a"),
    "difficulties": ("difficulty", "b"),
    "guessing": ("c", "g"),
    "slipping": (),
    "intercepts": ("intercept",),
    "residual_variances": ("residual_variance",),
}
_KEY_OF_COLUMN = {name: key for key, synonyms in _SYNONYMS.items() for name in (key, *synonyms)}
_LABEL_COLUMNS = ("", "item", "items", "id", "name")


def read_item_file(path: Path) -> dict[str, list[float]]:
    """The `[test]` keys that the file gives."""
    parameters = {}
    with naming(path):
        table = read_table(path, list(_KEY_OF_COLUMN))
        for position, name in enumerate(map(normal_name, table.names)):
            if name in _LABEL_COLUMNS:
                continue
            if name not in _KEY_OF_COLUMN or not table.columns:
                raise InputError(f"unknown column '{name}'. {suggestion(name, _KEY_OF_COLUMN)}")
            key = _KEY_OF_COLUMN[name]
            if key in parameters:
                raise InputError(f"two columns give {key}")
            values = read_numbers(table, position).checked("Correct it.")
            is_missing = np.isnan(values)
            if is_missing.any():
                raise InputError(f"{table.place(position, int(is_missing.argmax()))}: the value is missing")
            parameters[key] = values.tolist()
    return parameters
