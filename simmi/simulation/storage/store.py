"""A results folder: a manifest and chunks. Files appear whole or not at all, and a chunk never changes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from simmi.errors import InputError
from simmi.files import write_whole
from simmi.simulation.storage.chunks import Chunk, cell_id
from simmi.simulation.storage.manifest import Manifest

_CHUNKS = "chunks/[!.]*.parquet"
_STALE = 3600  # seconds after which a temporary file has no live writer


def read_manifest(folder: Path) -> Manifest:
    path = folder / "manifest.json"
    if not path.is_file():
        raise InputError(f"{folder}: there is no manifest.json, so this is not a folder of simmi results")
    try:
        return Manifest.from_json(path.read_text(encoding="utf-8"))
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; delete it, and run the scenario again to rebuild it") from None


class Store:
    """One or more folders of the same study. Only the first is written to."""

    def __init__(self, folders: Sequence[Path], manifest: Manifest) -> None:
        self.folders, self.folder, self.manifest = list(folders), folders[0], manifest

    @classmethod
    def open(cls, folders: Sequence[Path]) -> "Store":
        manifest = read_manifest(folders[0])
        for folder in folders[1:]:
            manifest = _merged(manifest, folder, f"It cannot be merged with {folders[0]}; report them separately.")
        return cls(folders, manifest)

    @classmethod
    def preview(cls, folder: Path, manifest: Manifest) -> "Store":
        """The store as it would be with this study added, without writing anything."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; give --out a folder")
        if (folder / "manifest.json").exists():
            cure = "Nothing was changed: use another --out, or undo the change."
            # With no replications here, as in a fresh clone, no revision can be mixed with another.
            renew = not any(folder.glob(_CHUNKS))
            return cls([folder], _merged(manifest, folder, cure, renew))
        store = cls([folder], manifest)
        stored, known = {cell_id(path.name) for path in store.paths()}, {cell.id for cell in manifest.cells}
        if stored - known or (not stored and (folder / "summary.csv").exists()):
            raise InputError(f"{folder}: it holds other results and no manifest.json; use another --out")
        return store

    @classmethod
    def extend(cls, folder: Path, manifest: Manifest) -> "Store":
        if not (folder / ".lock").exists():  # so that a refusal leaves no trace
            cls.preview(folder, manifest)
        (folder / "chunks").mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            store = cls.preview(folder, manifest)
            write_whole(folder / "manifest.json", store.manifest.to_json().encode(), durable=True)
        for leftover in [*folder.glob(".*.tmp"), *folder.glob("chunks/.*.tmp")]:
            with suppress(FileNotFoundError):
                if time.time() - leftover.stat().st_mtime > _STALE:
                    leftover.unlink()
        return store

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs from writing the summary, and take in the cells that they have added."""
        with FileLock(self.folder / ".lock"):
            self.manifest = _merged(self.manifest, self.folder, "It changed during this run.")
            yield

    def paths(self) -> list[Path]:
        return [path for folder in self.folders for path in sorted(folder.glob(_CHUNKS))]

    def add(self, chunk: Chunk) -> None:
        write_whole(self.folder / "chunks" / chunk.name, chunk.content)


def _merged(manifest: Manifest, folder: Path, cure: str, renew: bool = False) -> Manifest:
    stored = read_manifest(folder)
    if renew:
        stored = replace(stored, revisions=stored.revisions | manifest.revisions)
    try:
        return manifest.merged(stored)
    except InputError as error:
        raise InputError(f"{folder}: {error}. {cure}") from None


def _refuse_damage(path: Path) -> None:
    raise InputError(f"{path} is damaged; run the scenario again to recompute it")


class Reader:
    """Streams a store's records, each replication of a cell and method once, however chunks overlap."""

    def __init__(
        self, store: Store, columns: Sequence[str] | None, on_damage: Callable[[Path], None] = _refuse_damage
    ) -> None:
        self.store, self.columns, self.on_damage = store, columns, on_damage
        self.seen: dict[tuple[str, str], np.ndarray] = {}  # by cell and method: a flag for each replication
        self._names: set[str] = set()

    def unread(self, cells: set[str] | None = None) -> Iterator[tuple[str, str, pa.Table]]:
        """(cell id, method, records) from the chunks on disk that it has not taken yet."""
        wanted = {cell.id for cell in self.store.manifest.cells} if cells is None else cells
        for path in self.store.paths():
            if path.name not in self._names and cell_id(path.name) in wanted:
                try:
                    chunk = Chunk(path.name, path.read_bytes())
                except FileNotFoundError:  # another run has set it aside
                    continue
                if chunk.intact:
                    yield from self.take(chunk)
                else:
                    self.on_damage(path)

    def take(self, chunk: Chunk) -> list[tuple[str, str, pa.Table]]:
        table, revisions = chunk.read(self.columns)
        try:
            self.store.manifest.require_revisions(revisions)
        except InputError as error:
            raise InputError(f"chunk {chunk.name}: {error}; use one version of the code throughout") from None
        self._names.add(chunk.name)
        cell, parts = cell_id(chunk.name), []
        methods = pc.dictionary_encode(table["method"].combine_chunks())
        replications, codes = table["replication"].to_numpy(), methods.indices.to_numpy()
        for code, method in enumerate(methods.dictionary.to_pylist()):
            rows = np.flatnonzero(codes == code)
            seen = self.flags(cell, method, int(replications[rows].max()))
            rows = rows[~seen[replications[rows]]]
            seen[replications[rows]] = True
            if len(rows):
                contiguous = rows[-1] - rows[0] + 1 == len(rows)
                parts.append((cell, method, table.slice(rows[0], len(rows)) if contiguous else table.take(rows)))
        return parts

    def flags(self, cell: str, method: str, last: int) -> np.ndarray:
        """Whether each replication has been seen, by its number, at least up to `last`."""
        seen = self.seen.get((cell, method), np.zeros(0, bool))
        if len(seen) <= last:
            seen = self.seen[cell, method] = np.append(seen, np.zeros(max(last + 1 - len(seen), len(seen)), bool))
        return seen
