"""Hierarchies on disk, keyed by the content of their meshes.

An entry that is read whole is a checksum, the length of a JSON description, that description, and
the raw arrays. page_file.py describes those that are read in pages.
Entries appear by renaming and are never changed, so any number of processes may share a folder.
"""

import hashlib
import json
import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from ...layout import struct
from ..hierarchy.build import build_hierarchy
from ..model import Array, Attribute, Bytes, Geometry, Mesh
from ..workers import parallel_map
from .entry_file import EntryFile, damaged, paths_in_use
from .page_file import PagedGeometry, PageWriter, open_pages
from .unfinished_files import TemporaryFolder, partial_file, partial_folder, remove_abandoned

# Raise it with any change to the arrays' layout, or to what the builders make of a mesh.
FORMAT_VERSION = 4

_ENTRY = ".meshlets"
_PAGED = ".pages" + _ENTRY
_CHECKSUM_BYTES = 32
_ALIGNMENT = 16
_HASH_STEP = 1 << 22
_log = logging.getLogger(__name__)


class GeometryCache:
    """Thread-safe. A folder that cannot be read or written only makes it slower."""

    def __init__(self, directory: str | Path, size_cap: int) -> None:
        self.directory = Path(directory)
        self.size_cap = size_cap  # in bytes; 0 turns the cache off
        self._room = 0  # bytes to write before the folder is measured again

    def hierarchy(self, mesh: Mesh, on_built: Callable[[], object] = lambda: None) -> Geometry:
        """What build_hierarchy gives, from the disk if it is there."""
        key = content_key(mesh) if self.size_cap > 0 else None
        geometry = self.load(key) if key else None
        if geometry is None:
            geometry = build_hierarchy(mesh)
            on_built()
            if key:
                self.store(key, geometry)
        return geometry

    def load(self, key: str) -> Geometry | None:
        """None for an entry that is missing, damaged or of another version."""
        path = self.directory / (key + _ENTRY)
        try:
            geometry = _decode(key, np.fromfile(path, np.uint8))
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return geometry

    def store(self, key: str, geometry: Geometry) -> None:
        if not 0 < geometry.nbytes < self.size_cap:
            return
        parts = _encode(key, geometry)
        try:
            with partial_file(self.directory) as file:
                file.writelines(part.data for part in parts)
                self._enter(file, self.directory / (key + _ENTRY))
        except OSError as error:
            _log.info("Could not write to the geometry cache: %s", error)

    def open_pages(self, key: str) -> PagedGeometry | None:
        """As `load`, for what `write_pages` wrote. It reads no page."""
        path = self.directory / (key + _PAGED)
        if self.size_cap <= 0 or path in damaged:
            return None
        with suppress(OSError):
            os.utime(path)
        return open_pages(EntryFile(path), _label(key))

    @contextmanager
    def write_pages(self, key: str) -> Iterator[PageWriter]:
        """The entry appears when the writer finishes. A full disk raises OSError.

        Pages need a file, so one that exceeds the cap stays while it is in use. Without a usable
        cache they go to a temporary file, which lasts as long as the geometry.
        """

        def finished() -> PagedGeometry:
            if is_cached:
                self._enter(file, self.directory / (key + _PAGED))
                if geometry := self.open_pages(key):
                    return geometry
            file.close()
            folder = TemporaryFolder.shared()
            path = Path(shutil.move(file.name, folder.path / secrets.token_hex(8)))
            if geometry := open_pages(EntryFile(path, folder), _label(key)):
                return geometry
            raise OSError("the pages that were just written cannot be read")

        with ExitStack() as stack:
            is_cached = False
            if self.size_cap > 0:
                with suppress(OSError):
                    file, is_cached = stack.enter_context(partial_file(self.directory)), True
            if not is_cached:
                temporary = TemporaryFolder.shared()
                file = stack.enter_context(partial_file(temporary.path))
            yield PageWriter(file, _label(key), finished)

    @contextmanager
    def work_folder(self) -> Iterator[Path]:
        """For a build's passing files. The system's own such folder is often held in memory."""
        with ExitStack() as stack:
            try:
                remove_abandoned(self.directory)
                folder = stack.enter_context(partial_folder(self.directory))
            except OSError:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            yield folder

    def size(self) -> int:
        """Bytes on disk."""
        return sum(size for _, size, _ in self._files(_ENTRY))

    def clear(self) -> None:
        """Removes the cache's own files, and nothing else in the folder."""
        _remove(path for _, _, path in self._files(_ENTRY))
        remove_abandoned(self.directory, everything=True)

    def _enter(self, partial: IO[bytes], path: Path) -> None:
        self._room -= partial.tell()
        partial.close()
        with suppress(PermissionError):  # on Windows, another process has the old one open
            Path(partial.name).replace(path)
            damaged.discard(path)
        if self._room < 0:
            self._trim(path)

    def _files(self, suffix: str) -> list[tuple[float, int, Path]]:
        """When each was last used, its size and its path. Others may remove them meanwhile."""
        found = []
        for path in self.directory.glob("*" + suffix):
            with suppress(OSError):
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path))
        return found

    def _trim(self, newest: Path) -> None:
        """Past the cap, removes the idle entries used longest ago, until a tenth of it is free."""
        remove_abandoned(self.directory)
        entries = sorted(self._files(_ENTRY), reverse=True)
        total = sum(size for _, size, _ in entries)
        if total > self.size_cap:
            kept = {newest, *paths_in_use()}
            entries = [entry for entry in entries if entry[2] not in kept]
            while entries and total > self.size_cap * 0.9:
                _, size, path = entries.pop()
                _remove([path])
                total -= size
        self._room = min(self.size_cap - total, self.size_cap // 10)


def content_key(mesh: Mesh) -> str:
    named = list(dict.fromkeys(mesh.attributes.values()))
    attributes: list[Attribute | None] = [mesh.normals, mesh.tangents, *named]
    values = [attribute.values if attribute else None for attribute in attributes]
    arrays = [mesh.positions, mesh.corners, *mesh.topology, *values]
    description = (
        [None if array is None else (array.dtype.str, array.shape) for array in arrays],
        [attribute and attribute.domain for attribute in attributes],
        [(name, named.index(attribute)) for name, attribute in mesh.attributes.items()],
        [float(number) for number in (*mesh.generated_scale, *mesh.generated_offset)],
    )
    parts = [_raw(array) for array in arrays if array is not None]
    return _digest(repr(description), parts).hex()[:40]


def _label(key: str) -> str:
    return f"{key} {FORMAT_VERSION}"


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


def _raw(array: Array) -> Bytes:
    return np.ascontiguousarray(array).ravel().view(np.uint8)


def _digest(label: str, parts: list[Bytes]) -> bytes:
    """SHA-256 of the SHA-256 of each few megabytes, which lets every core take part."""
    steps = [part[at : at + _HASH_STEP] for part in parts for at in range(0, len(part), _HASH_STEP)]

    def one(step: Bytes) -> bytes:
        return hashlib.sha256(step.data).digest()

    digests = parallel_map(one, steps) if sum(map(len, steps)) > _HASH_STEP else map(one, steps)
    return hashlib.sha256(label.encode() + b"".join(digests)).digest()


def _dtypes() -> dict[str, np.dtype[np.generic]]:
    return {
        "header": struct("GeometryHeader"),
        "positions": np.dtype((np.float32, 3)),
        "topology": np.dtype(np.uint32),
        "meshlets": struct("Meshlet"),
        "bundles": struct("Bundle"),
        "groups": struct("Group"),
        "levels": struct("Level"),
        "shading": np.dtype(np.uint32),
    }


def _checksum(key: str, body: Bytes) -> bytes:
    """An entry under another name, version or layout fails it as a damaged one does."""
    return _digest(f"{_label(key)} {[d.descr for d in _dtypes().values()]}", [body])


def _encode(key: str, geometry: Geometry) -> list[Bytes]:
    arrays = {"header": geometry.header, **geometry.arrays}
    lengths = [len(arrays[name]) for name in _dtypes()]
    text = json.dumps([lengths, geometry.slot_count, geometry.problems]).encode()
    parts = [np.frombuffer(len(text).to_bytes(4, "little") + text, np.uint8)]
    parts += [_raw(arrays[name]) for name in _dtypes()]
    padding = np.zeros(_ALIGNMENT, np.uint8)
    body = np.concatenate([p for part in parts for p in (part, padding[: -len(part) % _ALIGNMENT])])
    return [np.frombuffer(_checksum(key, body), np.uint8), body]


def _decode(key: str, data: Bytes) -> Geometry | None:
    body = data[_CHECKSUM_BYTES:]
    if data[:_CHECKSUM_BYTES].tobytes() != _checksum(key, body):
        return None
    end = 4 + int.from_bytes(body[:4].tobytes(), "little")
    lengths, slot_count, problems = json.loads(body[4:end].tobytes())
    arrays: dict[str, Array] = {}
    for (name, dtype), length in zip(_dtypes().items(), lengths, strict=True):
        start = end + -end % _ALIGNMENT
        arrays[name] = np.frombuffer(body.data, dtype, length, start)
        end = start + arrays[name].nbytes
    return Geometry(arrays.pop("header"), arrays, slot_count, tuple(problems))
