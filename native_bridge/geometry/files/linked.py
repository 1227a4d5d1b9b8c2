"""A linked file, and its geometry: from the cache, or else built into it."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import LimitError
from ..hierarchy.chunks import Output
from ..model import Geometry, MeshContent, Source, no_geometry
from ..spill import Spill
from ..storage.cache import GeometryCache
from ..storage.page_file import PagedGeometry
from ..storage.pages import paginate
from .build import write_file
from .drafts import Sharpener, draft_of, first_sample
from .spans import FileMaterial, Stamp, UnreadableFileError, read_bytes, reading, stamp_of
from .survey import Point, glance

_READERS_VERSION = 5  # raise it with any change to what a file is built into
_HASHED_RUNS, _HASHED_BYTES = 16, 4096


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkedFile(Source):
    """It has no positions of its own."""

    path: Path
    stamp: Stamp
    attempt: int  # another makes it another mesh, so that a build which failed is tried again
    origin: Point  # where in the file's coordinates its geometry has its own origin
    materials: tuple[FileMaterial, ...]
    problems: tuple[str, ...]

    is_scan = True

    @classmethod
    def content(cls, path: Path, attempt: int = 0) -> MeshContent:
        """It reads only a sample of the file, and raises UnreadableFileError if that is wrong."""
        stamp = stamp_of(path)
        seen = glance(path, attempt)
        own = cls(
            np.zeros((0, 3), np.float32),
            path=path.parent.resolve() / path.name,  # a symbolic link's own suffix gives the format
            stamp=stamp,
            attempt=attempt,
            origin=seen.origin,
            materials=seen.materials,
            problems=seen.problems,
        )
        return MeshContent(own, hash((own.path, stamp)))


def cannot_read(path: Path, error: Exception) -> str:
    return f"cannot read {path}: {str(error).rstrip('.')}"


def cached_geometry(file: LinkedFile, cache: GeometryCache) -> PagedGeometry | None:
    return cache.open_pages(_key(file))


def first_draft(file: LinkedFile, cache: GeometryCache) -> Geometry:
    """What can be shown at once, whatever the file's size. The build reports any fault."""
    with suppress(UnreadableFileError, OSError, ValueError):
        found = cached_geometry(file, cache)
        return found or draft_of(first_sample(file.path, file.origin), file.origin) or no_geometry()
    return no_geometry()


def linked_geometry(
    file: LinkedFile,
    cache: GeometryCache,
    on_built: Callable[[], object] = lambda: None,
    on_draft: Callable[[Geometry], object] | None = None,
) -> Geometry:
    """One that cannot be had is empty, and its problem says why."""
    geometry = _found_or_built(file, cache, on_built, on_draft)
    if not 0 < cache.size_cap < geometry.nbytes:
        return geometry
    problem = (
        f"{file.path} takes {geometry.nbytes / (1 << 30):.1f} GiB, more than the cache may hold. "
        "Raise Cache Size in the preferences, or it will often be built again"
    )
    return replace(geometry, problems=(*geometry.problems, problem))


def _found_or_built(
    file: LinkedFile,
    cache: GeometryCache,
    on_built: Callable[[], object],
    on_draft: Callable[[Geometry], object] | None,
) -> Geometry:
    try:
        key = _key(file)
        if found := cache.open_pages(key):
            return found
        with cache.work_folder() as folder, cache.write_pages(key) as writer:
            output = Output(paginate, writer)
            drafts = Sharpener(file.path, file.origin, on_draft) if on_draft else None
            summary, problems = write_file(file.path, file.origin, Spill(folder), output, drafts)
            if stamp_of(file.path) != file.stamp:
                raise UnreadableFileError("it changed while it was read")
            problems = tuple(f"{file.path}: {text}" for text in problems)
            built = writer.finish(problems, summary._asdict())
    except (UnreadableFileError, LimitError) as error:
        return no_geometry(cannot_read(file.path, error))
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        return no_geometry(
            f"cannot build {file.path}: {reason}. Free some space, or choose another cache folder"
        )
    on_built()
    return built


def _key(file: LinkedFile) -> str:
    """Hashing all of a file would take longer than drawing it. Some disks' clocks are coarse."""
    digest = hashlib.sha256(
        repr((_READERS_VERSION, str(file.path.resolve()), file.stamp, file.origin)).encode()
    )
    digest.update(repr([it.name for it in file.materials]).encode())  # which number the slots
    with reading():
        last = max(file.path.stat().st_size - _HASHED_BYTES, 0)
        for run in range(_HASHED_RUNS):
            digest.update(read_bytes(file.path, last * run // (_HASHED_RUNS - 1), _HASHED_BYTES))
    return digest.hexdigest()[:40]
