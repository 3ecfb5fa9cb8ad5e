"""SPSS and Stata files, whose codes may have labels."""

from dataclasses import replace
from pathlib import Path

from simmi.data.formats.frames import table_of_frame
from simmi.data.tables import RawTable


def read_labelled(path: Path) -> RawTable:
    """The cells keep their codes. Those that the file itself declares missing are blank."""
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    frame, metadata = read(str(path))
    labels = {frame.columns.get_loc(name): by_code for name, by_code in metadata.variable_value_labels.items()}
    return replace(table_of_frame(frame), value_labels=labels)
