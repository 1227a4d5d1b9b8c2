"""Every instance in the scene, in an order that depends on the scene alone and not on its edits."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .assemblies import EMPTY, Assembly, Placement, place
from .levels import Usage
from .random_ids import Lineage, Words, hash_name, hash_pairs
from .records import Record
from .shapes import Shape
from .transforms import IDENTITY, compose, drawable, from_packed

_MOVES_ONE_BY_ONE = 64


class Root(NamedTuple):
    """An object of the view layer. Its instances take its colour and obey its flags."""

    name: str  # with its library's
    record: Record
    matrix: bytes
    color: tuple[float, ...]
    flags: int


class Owners(NamedTuple):
    """The rows of Scene.objects: one for each pass index and set of flags within a root."""

    of_row: NDArray[np.uint32]
    root: NDArray[np.intp]
    pass_indices: NDArray[np.uint32]
    flags: NDArray[np.uint32]


class Rows:
    def __init__(self, roots: dict[int, Root]) -> None:
        shown = [key for key, root in roots.items() if root.record.whole is not EMPTY]
        self.keys = sorted(shown, key=lambda key: roots[key].name)
        self.roots = [roots[key] for key in self.keys]
        self._index = {key: index for index, key in enumerate(self.keys)}
        assemblies = [root.record.whole for root in self.roots]
        self._distinct = {it: index for index, it in enumerate(dict.fromkeys(assemblies))}
        self._choice = None
        if len(self._distinct) < len(assemblies):
            self._choice = np.array([self._distinct[it] for it in assemblies], np.intp)
        self._first_parts = np.cumsum([0, *(len(it.parts) for it in self._distinct)])
        self._sizes = np.array([len(it.part) for it in assemblies], np.intp)
        self._ends = self._sizes.cumsum()
        self._all = self._place()
        self.parts, self.part = list(self._all.parts), self._all.part
        self.transforms = self._all.transforms  # changed in place: hand out copies
        self.drawable = drawable(self.transforms)
        self._attributes: dict[str, Floats] = {}

    def _place(self) -> Assembly:
        matrices = from_packed([root.matrix for root in self.roots])
        return place(list(self._distinct), Placement(self._choice, matrices))

    def replace(self, key: int, old: Root, new: Root) -> bool:
        """Takes a root's new state but for its matrix, unless the rows must be laid out again."""
        before, after = old.record.whole, new.record.whole
        if key not in self._index:
            return after is EMPTY
        if old.name != new.name or old.record.values != new.record.values:
            return False
        if before is not after:
            plain = before.lineage is after.lineage is None and after is not EMPTY
            if not plain or before.parts[0][1:] != after.parts[0][1:]:
                return False
            if before not in self._distinct or before.wanted != after.wanted:
                return False
            place_of = self._distinct[before]
            self._distinct = {after if it is before else it: n for it, n in self._distinct.items()}
            self.parts[self._first_parts[place_of]] = after.parts[0]
        self.roots[self._index[key]] = new
        return True

    def move(self, keys: set[int]) -> bool:
        """Follows the roots' matrices. Returns whether the same rows can still be drawn."""
        indices = [self._index[key] for key in keys if key in self._index]
        if len(indices) > max(_MOVES_ONE_BY_ONE, len(self.part) // 200):
            self.transforms = self._place().transforms
            before, self.drawable = self.drawable, drawable(self.transforms)
            return np.array_equal(before, self.drawable)
        same = True
        for index in indices:
            root = self.roots[index]
            rows = slice(self._ends[index] - self._sizes[index], self._ends[index])
            moved, local = from_packed([root.matrix]), root.record.whole.transforms
            if local is not IDENTITY:
                moved = compose(moved, None, local, None)
            usable = drawable(moved)
            same &= np.array_equal(usable, self.drawable[rows])
            self.transforms[rows], self.drawable[rows] = moved, usable
        return same

    def shows(self, key: int) -> bool:
        return key in self._index

    @cached_property
    def root_of_row(self) -> NDArray[np.intp]:
        return np.arange(len(self.roots)).repeat(self._sizes)

    @cached_property
    def _copies(self) -> list[int]:
        return [int(count) for count in np.bincount(self.part, minlength=len(self.parts))]

    def usage(self, editing: set[int]) -> dict[Shape, Usage]:
        counts: Counter[Shape] = Counter()
        for part, copies in zip(self.parts, self._copies, strict=True):
            if copies and isinstance(part.content, Shape):
                counts[part.content] += copies
        edited = {part.content for part in self.parts if part.uid in editing} if editing else ()
        return {shape: Usage(count, shape in edited) for shape, count in counts.items()}

    @cached_property
    def owners(self) -> Owners:
        looks = np.array([part.pass_index << 8 | part.flags for part in self.parts], np.int64)
        keys = self.root_of_row << 32 | looks.take(self.part)
        distinct = _without_repeats(np.sort(_without_repeats(keys)))
        look = distinct.astype(np.uint32)
        of_row = distinct.searchsorted(keys).astype(np.uint32)
        return Owners(of_row, distinct >> 32, look >> 8, look & 0xFF)

    @cached_property
    def random_ids(self) -> Words:
        if self._all.lineage is None:
            return np.zeros(0, np.uint32)
        lineage: Lineage = self._all.lineage()
        names = [root.record.traits.name if root.record.traits else "" for root in self.roots]
        of_roots = hash_pairs(np.array([hash_name(name) for name in names], np.uint32), 0)
        own = np.array([part.uid for part in self.parts]).take(self.part)
        of_another = own != np.array(self.keys).take(self.root_of_row)
        return lineage.finished() ^ of_roots.take(self.root_of_row) * of_another

    def attribute(self, name: str) -> Floats:
        """The nearest instancer's value, or else the root's, or else the object's own."""
        if name not in self._attributes:
            column = _colors([part.values.get(name) for part in self.parts], 0).take(self.part, 0)
            if name.startswith("INSTANCER:") or name == "OBJECT:color":  # as in Object Info
                values = [(root.record.values or {}).get(name) for root in self.roots]
                for given in (
                    _colors(values, np.nan).take(self.root_of_row, 0),
                    self._all.attributes.get(name),
                ):
                    column = column if given is None else np.where(np.isnan(given), column, given)
            self._attributes[name] = column
        return self._attributes[name]

    @property
    def wanted(self) -> frozenset[str]:
        return self._all.wanted


def _without_repeats(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])


def _colors(values: list[tuple[float, float, float, float] | None], missing: float) -> Floats:
    return np.array([value or (missing,) * 4 for value in values], np.float32).reshape(-1, 4)
