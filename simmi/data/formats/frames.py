"""Data that are already in memory: a frame, a dict of columns or an array."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa

from simmi.data.tables import RawTable, check_names_fit, column_name
from simmi.errors import InputError, option


@runtime_checkable
class ArrowFrame(Protocol):
    """A frame that can hand over its columns through Arrow, as those of polars and pyarrow do."""

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...


def table_of_frame(frame: pd.DataFrame) -> RawTable:
    """The levels of the index that have names follow the columns."""
    names = list(map(column_name, frame.columns))
    columns = [column for _, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        if name is not None and column_name(name) not in names:
            names.append(column_name(name))
            columns.append(pd.Series(frame.index.get_level_values(level), frame.index))
    rows = np.arange(len(frame))
    return RawTable(names, columns, rows + 1, input_rows=rows, index=tuple(range(frame.shape[1], len(names))))


def as_frame(data: object, names: Sequence[str] | None) -> pd.DataFrame:
    if isinstance(data, np.ndarray) and data.dtype.names is None:
        return _frame_of_array(data, names)
    if names is not None:
        raise InputError(f"{option('names')} is for an array, or a file with no header; these columns have names")
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, ArrowFrame) and not isinstance(data, pd.Series):
        return pa.table(data).to_pandas()
    if not isinstance(data, Mapping | np.ndarray):
        raise InputError(
            f"the data must be a file's path, a data frame, a dict of columns or an array, not a {type(data).__name__}"
        )
    try:
        return pd.DataFrame(dict(data) if isinstance(data, Mapping) else data)
    except ValueError as error:
        raise InputError(f"each column must be a vector with a value for every person ({error})") from None


def _frame_of_array(array: np.ndarray, names: Sequence[str] | None) -> pd.DataFrame:
    if array.ndim != 2:
        raise InputError(f"an array needs a row for each person and a column for each item, not shape {array.shape}")
    n_columns = array.shape[1]
    if names is None:
        names = [f"y{number}" for number in range(1, n_columns + 1)]
    check_names_fit(names, n_columns)
    return pd.DataFrame(array, columns=list(names))
