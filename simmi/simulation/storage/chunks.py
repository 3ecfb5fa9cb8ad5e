"""A chunk: one Parquet file of one cell's records, with a checksum of its bytes in its name."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq


class Chunk(NamedTuple):
    name: str  # CELL-FIRST-LAST-CHECKSUM.parquet
    content: bytes

    @property
    def intact(self) -> bool:
        return self.name.endswith(f"-{_checksum(self.content)}.parquet")

    def read(self, columns: Sequence[str] | None) -> tuple[pa.Table, dict[str, str]]:
        """The records, and the revisions that made them."""
        file = pq.ParquetFile(pa.BufferReader(self.content))
        return file.read(columns, use_threads=False), json.loads(file.metadata.metadata[b"revisions"])


def cell_id(name: str) -> str:
    return name.partition("-")[0]


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def encode(cell: str, table: pa.Table, revisions: dict[str, str]) -> Chunk:
    sink = pa.BufferOutputStream()
    repetitive = [field.name for field in table.schema if field.type in (pa.string(), pa.int16())]
    options = {"use_dictionary": repetitive, "write_statistics": False, "store_schema": False, "compression": "lz4"}
    with pq.ParquetWriter(sink, table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"revisions": json.dumps(revisions)})
    content, replications = sink.getvalue().to_pybytes(), table["replication"].to_numpy()
    return Chunk(f"{cell}-{replications.min()}-{replications.max()}-{_checksum(content)}.parquet", content)
