"""A results folder: a manifest and chunks. Files appear whole or not at all, and a chunk never changes."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from simmi.errors import InputError, option
from simmi.files import remove_abandoned_temporaries, write_whole
from simmi.simulation.storage.chunks import Chunk, cell_id, is_chunk
from simmi.simulation.storage.locking import locked
from simmi.simulation.storage.manifest import Manifest

MANIFEST = "manifest.json"
CHUNKS = "chunks"
_MANIFEST_OPENING = re.compile(rb'\{\s*"format": \d+,\s*"title"')


class _UnreadableManifest(InputError):
    """It is damaged, or another program's."""


def chunk_paths(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(f"{CHUNKS}/*.parquet") if is_chunk(path.name))


def holds_a_study(folder: Path) -> bool:
    """Whether its manifest.json, readable or not, is simmi's. Many programs use that name."""
    if not (folder / MANIFEST).is_file():
        return False
    text = (folder / MANIFEST).read_bytes()
    try:
        content = json.loads(text)
    except ValueError:
        return bool(_MANIFEST_OPENING.match(text) or chunk_paths(folder))
    return isinstance(content, dict) and {"format", "grid_keys", "revisions"} <= content.keys()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not os.path.lexists(path):
        raise InputError(f"{folder}: there is no {MANIFEST}, so this is not a folder of simmi results")
    if not holds_a_study(folder):
        raise _UnreadableManifest(f"{path} was not written by simmi, so this is not a folder of simmi results")
    try:
        return Manifest.from_json(path.read_bytes())
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    except (ValueError, KeyError, TypeError):
        raise _UnreadableManifest(f"{path} is damaged; delete it, and run the scenario again to rebuild it") from None


class Store:
    """One or more folders of the same study. Only the first is written to."""

    def __init__(self, folders: Sequence[Path], manifest: Manifest) -> None:
        self.folders = list(folders)
        self.folder = folders[0]
        self.manifest = manifest

    @classmethod
    def open(cls, folders: Sequence[Path]) -> "Store":
        manifest = read_manifest(folders[0])
        cure = f"It cannot be merged with {folders[0]}; report them separately."
        for folder in folders[1:]:
            manifest = _merged(manifest, read_manifest(folder), folder, cure)
        return cls(folders, manifest)

    @classmethod
    def preview(cls, folder: Path, manifest: Manifest, force: bool = False) -> "Store":
        """The store as it would be with this study added, without writing anything."""
        for path in (folder, folder / CHUNKS):
            if path.exists() and not path.is_dir():
                raise InputError(f"{path} is a file, where a folder is needed; use another {option('out')}")
        # Chunks are listed first: another run writes its manifest before its first chunk.
        stored_cells = {cell_id(path.name) for path in chunk_paths(folder)}
        stored = _manifest_to_extend(folder, force)
        if stored is None:
            if stored_cells - {cell.id for cell in manifest.cells}:
                raise InputError(f"{folder}: it holds other results and no {MANIFEST}; use another {option('out')}")
            return cls([folder], manifest)
        if not stored_cells:  # as in a fresh clone, so no revision can be mixed with another
            stored = replace(stored, revisions=stored.revisions | manifest.revisions)
        cure = f"Nothing was changed: use another {option('out')}, or undo the change."
        return cls([folder], _merged(manifest, stored, folder, cure))

    def extend(self, manifest: Manifest, force: bool = False) -> None:
        """Write the manifest with this study added, to whatever other runs have added since the preview."""
        (self.folder / CHUNKS).mkdir(parents=True, exist_ok=True)
        with locked(self.folder):
            self.manifest = self.preview(self.folder, manifest, force).manifest
            write_whole(self.folder / MANIFEST, self.manifest.to_json().encode(), durable=True)
        remove_abandoned_temporaries(self.folder)
        remove_abandoned_temporaries(self.folder / CHUNKS)

    def refresh(self) -> None:
        """Take in the cells and methods that other runs have added."""
        self.manifest = _merged(self.manifest, read_manifest(self.folder), self.folder, "It changed during this run.")

    def paths(self) -> list[Path]:
        return [path for folder in self.folders for path in chunk_paths(folder)]

    def add(self, chunk: Chunk) -> None:
        write_whole(self.folder / CHUNKS / chunk.name, chunk.content)


def _manifest_to_extend(folder: Path, force: bool) -> Manifest | None:
    """None if the folder has none, or has one that `force` allows to be replaced."""
    path = folder / MANIFEST
    if not os.path.lexists(path):
        return None
    try:
        return read_manifest(folder)
    except _UnreadableManifest:
        if force and not path.is_dir():
            return None
        if holds_a_study(folder):
            raise
        raise InputError(
            f"{path} was not written by simmi. Nothing was changed: "
            f"use another {option('out')}, or replace it with {option('force')}"
        ) from None


def _merged(ours: Manifest, stored: Manifest, folder: Path, cure: str) -> Manifest:
    try:
        return ours.merged(stored)
    except InputError as error:
        raise InputError(f"{folder}: {error}. {cure}") from None
