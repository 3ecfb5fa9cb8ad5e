"""Item parameters from a table with a row for each item."""

from pathlib import Path

import numpy as np

from simmi.data.cells import numbers
from simmi.data.reader import naming
from simmi.data.tables import normal_name, read_table
from simmi.errors import InputError, suggestion

_SINGULARS = {
    "loadings": ("loading",),
    "thresholds": ("threshold",),
    "discriminations": ("discrimination", "a"),
    "difficulties": ("difficulty", "b"),
    "guessing": ("c", "g"),
    "slipping": (),
    "intercepts": ("intercept",),
    "residual_variances": ("residual_variance",),
}
_KEYS = {name: key for key, others in _SINGULARS.items() for name in (key, *others)}
_LABELS = ("", "item", "items", "id", "name")


def read_item_file(path: Path) -> dict[str, list[float]]:
    """The `[test]` keys that the file gives."""
    with naming(path):
        table, found = read_table(path, list(_KEYS)), {}
        for position, name in enumerate(map(normal_name, table.names)):
            if name in _LABELS:
                continue
            if name not in _KEYS or not table.columns:
                raise InputError(f"unknown column '{name}'. {suggestion(name, _KEYS)}")
            if _KEYS[name] in found:
                raise InputError(f"two columns give {_KEYS[name]}")
            values = numbers(table, position, (), required=True)
            assert values is not None
            if np.isnan(values).any():
                raise InputError(f"column '{name}', row {table.rows[np.isnan(values).argmax()]}: the value is missing")
            found[_KEYS[name]] = values.tolist()
        return found
