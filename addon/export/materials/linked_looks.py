"""The materials of linked models. They depend on ranges that are known once the files are built."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ....native_bridge.geometry.files.census import Summary
from ....native_bridge.geometry.files.spans import FileMaterial, Stamp, stamp_of
from ....native_bridge.materials import scans
from ....native_bridge.materials.model import Image, Material, Texture
from ....native_bridge.materials.ramps import Ramp
from ...ui import scan_colors
from .pixels import UnreadableImageError, decode_color_map
from .viewport_display import DisplayStyle

_MISSING_COLOR = 1.0, 0.0, 1.0
_FIRST_KEY = -3  # and down from there, since Blender's materials have positive ones
# Decoding holds Python's lock. So a viewport shows the model first, then reads bit by bit.
_FIRST_PICTURE_SECONDS, _READING_SECONDS = 1.0, 0.1

type _ImageFile = tuple[Path, Stamp]
type _Images = dict[_ImageFile, Image | UnreadableImageError]


class Coloring(NamedTuple):
    """An Empty's settings."""

    survey: Hashable  # those with the same share their ranges
    color_by: str
    hidden: frozenset[int]
    material: int  # a key of the palette


class Look(NamedTuple):
    """Of one slot of one file."""

    coloring: Coloring
    path: Path
    origin_z: float
    own: FileMaterial | None


@dataclass
class _Entry:
    look: Look
    given: Material | None = None  # the user's, or the view's for an empty slot
    hiding: Material | None = None  # the same, without the hidden classes
    style: DisplayStyle | None = None
    image: _ImageFile | None = None


class LinkedLooks:
    """Only `prepare` touches Blender's data."""

    def __init__(self) -> None:
        self._keys: dict[Look, int] = {}
        self._new_keys = count(_FIRST_KEY, -1)
        self.entries: dict[int, _Entry] = {}
        self.unread: set[_ImageFile] = set()
        self._images: _Images = {}
        self._arrived: _Images = {}  # shown together, since each could change the others' sizes
        self._read_from = math.inf
        self._built: Mapping[Path, dict[str, Any]] = {}
        self._summaries: dict[tuple[Hashable, Path], Summary] | None = None
        self._made: dict[tuple[Any, ...], Material] = {}  # so that alike tiles share one
        self._made_before = self._made

    def key(self, look: Look) -> int:
        if look not in self._keys:
            key = self._keys[look] = next(self._new_keys)
            self.entries[key], self._summaries = _Entry(look), None
        return self._keys[look]

    def prepare(
        self,
        key: int,
        given: Material,
        style: DisplayStyle | None,
        compile_hiding: Callable[[frozenset[int]], Material],
    ) -> None:
        entry = self.entries[key]
        coloring, own = entry.look.coloring, entry.look.own
        if given is not entry.given:
            is_compiled = coloring.hidden and not (style or given.is_default)
            entry.given, entry.hiding = (
                given,
                compile_hiding(coloring.hidden) if is_compiled else given,
            )
        shows_images = style.color_type == "TEXTURE" if style else given.is_default
        shows_images &= coloring.color_by in ("AUTO", "RGB") and not coloring.material
        entry.style = style
        path = own.image if shows_images and own else None
        entry.image = (path, stamp_of(path)) if path else None
        if entry.image and entry.image not in self._images and entry.image not in self._arrived:
            self.unread.add(entry.image)

    def read_images(self, wait: bool, is_shown: bool) -> bool:
        """Returns whether materials have changed, which the next `describe` then says too."""
        if not self.unread:
            self._read_from = math.inf
        elif is_shown:
            self._read_from = min(self._read_from, time.monotonic() + _FIRST_PICTURE_SECONDS)
        if self.unread and not wait and time.monotonic() < self._read_from:
            return False
        deadline = math.inf if wait else time.monotonic() + _READING_SECONDS
        while self.unread:
            if time.monotonic() > deadline:
                return False
            file = self.unread.pop()
            try:
                self._arrived[file] = decode_color_map(file[0])
            except UnreadableImageError as error:
                self._arrived[file] = error.with_traceback(None)
        if not self._arrived:
            return False
        self._images, self._arrived, self._summaries = self._images | self._arrived, {}, None
        return True

    def describe(self, built: Mapping[Path, dict[str, Any]]) -> bool:
        """Takes the notes of each file's geometry. Returns whether materials may have changed."""
        if self._summaries is not None and built == self._built:
            return False
        self._built, self._summaries = built, {}
        surveys: defaultdict[Hashable, dict[Path, Summary]] = defaultdict(dict)
        for look in self._keys:
            if look.path in built:
                surveys[look.coloring.survey][look.path] = Summary.read(built[look.path])
        for survey, tiles in surveys.items():
            shared = dict(zip(tiles, Summary.shared(list(tiles.values())), strict=True))
            self._summaries |= {(survey, path): it for path, it in shared.items()}
            scan_colors.summaries.update(shared)
        self._made_before, self._made = self._made, {}
        return True

    def material(self, key: int) -> Material:
        entry = self.entries[key]
        coloring, path, origin_z, own = entry.look
        assert entry.hiding
        summary = (self._summaries or {}).get((coloring.survey, path))
        if summary is None:
            return entry.hiding
        if summary.is_splats:
            return scans.splats()
        ramp = Ramp.of(coloring.color_by, summary)
        if ramp and ramp.quantity == "HEIGHT":
            ramp = Ramp("HEIGHT", ramp.low - origin_z, ramp.high - origin_z)
        image = self._images.get(entry.image) if entry.image else None
        parts = coloring, own, ramp, summary.is_points, entry.hiding, entry.style, image
        if parts not in self._made:
            self._made[parts] = self._made_before.get(parts) or _material(*parts)
        return self._made[parts]

    def keep(self, keys: Iterable[int]) -> None:
        entries = {key: self.entries[key] for key in self.entries.keys() & keys}
        if len(entries) < len(self.entries):
            self.entries, self._summaries = entries, None
            self._keys = {entry.look: key for key, entry in entries.items()}
        used = {entry.image for entry in entries.values()}
        self.unread &= used
        self._images, self._arrived = (
            {file: it for file, it in images.items() if file in used}
            for images in (self._images, self._arrived)
        )


def _material(
    coloring: Coloring,
    own: FileMaterial | None,
    ramp: Ramp | None,
    is_points: bool,
    given: Material,
    style: DisplayStyle | None,
    image: Image | UnreadableImageError | None,
) -> Material:
    if not style and (coloring.material or not (is_points or given.is_default)):
        return given
    own, problems = None if coloring.material else own, given.problems
    if own and isinstance(image, UnreadableImageError):
        own, problems = own._replace(color=_MISSING_COLOR), (str(image),)
    texture = Texture(image) if isinstance(image, Image) else None
    ramp = None if texture else ramp
    made = given
    if not style or coloring.hidden or texture:
        hidden = coloring.hidden
        made = scans.dots(ramp, hidden) if is_points else scans.surface(ramp, hidden, own, texture)
    display = given.display._replace(
        textured=bool(texture) or (made is given and given.display.textured),
        ramp=ramp,
        shows_colors=coloring.color_by != "AUTO" and not texture,
    )
    if not style:
        return replace(made, display=display, problems=problems)
    display = display._replace(color=(*own.color, 1.0)) if own else display
    return replace(
        given, program=made.program, coverage=made.coverage, display=display, problems=problems
    )
