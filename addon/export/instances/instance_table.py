"""Every instance in the scene, in an order that depends on the scene alone and not on its edits."""

from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....native_bridge.geometry.scheduling.level_policy import Usage
from ....native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ....native_bridge.scene.changes import NO_ROWS, Rows
from ....native_bridge.scene.lights import Light
from ....native_bridge.scene.model import SEEN_BY_CAMERA
from ..arrays import Floats
from ..hashes import hash_pairs
from .assemblies import EMPTY, Assembly, Placement, place
from .layer_objects import LayerObject
from .random_ids import Lineage, Words, hash_name
from .transforms import IDENTITY, compose, drawable, from_packed, take

_MOVES_ONE_BY_ONE = 64


class Owners(NamedTuple):
    """The rows of Scene.objects: one for each pass index and set of flags within a root."""

    of_row: NDArray[np.uint32]
    root: NDArray[np.intp]
    pass_indices: NDArray[np.uint32]
    flags: NDArray[np.uint32]


class InstanceTable:
    def __init__(self, roots: Iterable[LayerObject]) -> None:
        self.roots = [root for root in roots if root.record.whole is not EMPTY]
        self.roots.sort(key=attrgetter("name"))
        # With the lamps last, the rows that are drawn are most often the first, and need no copy.
        self.roots.sort(key=attrgetter("record.is_lamp"))
        wholes = [root.record.whole for root in self.roots]
        self._assemblies = list(dict.fromkeys(wholes))
        numbers = {it: number for number, it in enumerate(self._assemblies)}
        self._choice = np.fromiter(map(numbers.__getitem__, wholes), np.intp, len(wholes))
        self._first_parts = np.cumsum([0, *(len(it.parts) for it in self._assemblies)])
        sizes = np.array([len(it.part) for it in self._assemblies], np.intp)
        self._sizes = sizes.take(self._choice)
        self._ends = self._sizes.cumsum()
        self._all = self._place()
        self.parts, self.part = list(self._all.parts), self._all.part
        self.transforms = self._all.transforms  # changed in place: hand out `lend_transforms`
        self._lent = False
        self._moved: list[Rows] | None = None  # None where any row may have
        self._replaced: set[int] = set()  # numbers of assemblies
        self._swapped: dict[int, StoredMesh | Light] = {}  # parts, and what each showed before
        self._parts_of: dict[StoredMesh, list[int]] = {}  # as of the last usage
        self._editing: set[int] = set()
        self.drawable = drawable(self.transforms)
        self._attributes: dict[str, Floats] = {}

    def _place(self) -> Assembly:
        matrices = from_packed([root.matrix for root in self.roots])
        choice = self._choice if len(self._assemblies) < len(self.roots) else None
        return place(self._assemblies, Placement(choice, matrices))

    def lend_transforms(self, rows: NDArray[np.intp] | slice) -> Floats:
        """No later move changes the result."""
        self._lent |= isinstance(rows, slice)
        return take(self.transforms, rows)

    def replace(self, old: LayerObject, new: LayerObject) -> bool:
        """Takes a root's new state but for its matrix, unless the rows must be laid out again.

        After the last of an update, ask `have_parted`.
        """
        before, after = old.record.whole, new.record.whole
        index = self._index.get(old.uid)
        if index is None:
            return after is EMPTY
        if old.name != new.name or old.record.values != new.record.values:
            return False
        if before is not after:
            plain = before.lineage is after.lineage is None and after is not EMPTY
            if not plain or before.parts[0][1:] != after.parts[0][1:]:
                return False
            if before.wanted != after.wanted:
                return False
            number = int(self._choice[index])
            part = int(self._first_parts[number])
            self._swapped.setdefault(part, self.parts[part].content)
            self._assemblies[number], self.parts[part] = after, after.parts[0]
            self._replaced.add(number)
        self.roots[index] = new
        return True

    def have_parted(self) -> bool:
        """Whether roots that shared an assembly were given different ones."""
        numbers, self._replaced = list(self._replaced), set()
        indices = np.flatnonzero(np.isin(self._choice, numbers)).tolist() if numbers else []
        return any(
            self.roots[index].record.whole is not self._assemblies[self._choice[index]]
            for index in indices
        )

    def move(self, keys: set[int]) -> bool:
        """Follows the roots' matrices. Returns whether the same rows can still be drawn."""
        indices = [self._index[key] for key in keys if key in self._index]
        if len(indices) > max(_MOVES_ONE_BY_ONE, len(self.part) // 200):
            self.transforms, self._lent = self._place().transforms, False
            self._moved = None
            before, self.drawable = self.drawable, drawable(self.transforms)
            return np.array_equal(before, self.drawable)
        if self._lent:
            self.transforms, self._lent = self.transforms.copy(), False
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
            if self._moved is not None:
                self._moved.append(np.arange(rows.start, rows.stop))
        return same

    def take_moved(self) -> Rows | None:
        """The rows that moved since the last call. None if any may have, as at the first call."""
        moved, self._moved = self._moved, []
        return None if moved is None else np.unique(np.concatenate([NO_ROWS, *moved]))

    def shows(self, key: int) -> bool:
        return key in self._index

    def roots_of(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        return self._ends.searchsorted(rows, "right")

    @cached_property
    def uids(self) -> Words:
        """Of the roots."""
        return np.array([root.uid for root in self.roots], np.uint32)

    @cached_property
    def _index(self) -> dict[int, int]:
        return {root.uid: index for index, root in enumerate(self.roots)}

    @cached_property
    def root_of_row(self) -> NDArray[np.intp]:
        return np.arange(len(self.roots)).repeat(self._sizes)

    def seen_by_camera(self) -> NDArray[np.intp]:
        of_roots = np.array([it.flags for it in self.roots], np.uint32).take(self.root_of_row)
        of_parts = np.array([it.flags for it in self.parts], np.uint32).take(self.part)
        return np.flatnonzero(self.drawable & (of_roots & of_parts & SEEN_BY_CAMERA != 0))

    @cached_property
    def _copies(self) -> list[int]:
        return np.bincount(self.part, minlength=len(self.parts)).tolist()

    def usage(self, editing: set[int]) -> dict[StoredMesh, Usage]:
        """Of every mesh. `editing` has the uids of the objects in Edit Mode."""
        self._swapped, self._parts_of, self._editing = {}, {}, editing
        for number, (part, copies) in enumerate(zip(self.parts, self._copies, strict=True)):
            if copies and isinstance(part.content, StoredMesh):
                self._parts_of.setdefault(part.content, []).append(number)
        return dict(zip(self._parts_of, map(self._usage_of, self._parts_of.values()), strict=True))

    def take_usage_changes(self) -> dict[StoredMesh, Usage | None]:
        """What `replace` has changed in the last usage."""
        swapped, self._swapped, changed = self._swapped, {}, set()
        for number, old in swapped.items():
            new = self.parts[number].content
            if isinstance(old, StoredMesh) and isinstance(new, StoredMesh):
                self._parts_of[old].remove(number)
                self._parts_of.setdefault(new, []).append(number)
                changed |= {old, new}
        for mesh in [mesh for mesh in changed if not self._parts_of[mesh]]:
            del self._parts_of[mesh]
        return {it: self._usage_of(own) if (own := self.parts_of(it)) else None for it in changed}

    def parts_of(self, mesh: StoredMesh) -> list[int]:
        return self._parts_of.get(mesh, [])

    def _usage_of(self, parts: list[int]) -> Usage:
        is_edited = bool(self._editing) and any(self.parts[it].uid in self._editing for it in parts)
        return Usage(sum(map(self._copies.__getitem__, parts)), is_edited)

    @cached_property
    def owners(self) -> Owners:
        looks = np.array([part.pass_index << 8 | part.flags for part in self.parts], np.uint32)
        looks = looks.take(self.part)
        # Neighbours mostly have one owner, so only the first row of each such run is sorted.
        is_bound = np.ones(len(looks) + 1, np.bool_)
        is_bound[1:-1] = looks[1:] != looks[:-1]
        is_bound[self._ends] = True
        bounds = np.flatnonzero(is_bound)
        keys = self.roots_of(bounds[:-1]) << 32 | looks.take(bounds[:-1])
        distinct, of_run = np.unique(keys, return_inverse=True)
        look = distinct.astype(np.uint32)
        of_row = of_run.astype(np.uint32).repeat(np.diff(bounds))
        return Owners(of_row, distinct >> 32, look >> 8, look & 0xFF)

    @cached_property
    def random_ids(self) -> Words:
        if self._all.lineage is None:
            return np.zeros(0, np.uint32)
        lineage: Lineage = self._all.lineage()
        names = np.array([hash_name(root.own_name) for root in self.roots], np.uint32)
        own = np.array([part.uid for part in self.parts], np.uint32).take(self.part)
        of_another = own != self.uids.repeat(self._sizes)
        # A part with no name leaves only its root's number, which is what its own would be.
        of_roots = hash_pairs(names, 0).repeat(self._sizes)
        return lineage.finished() * (own != 0) ^ of_roots * of_another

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


def _colors(values: list[tuple[float, float, float, float] | None], missing: float) -> Floats:
    return np.array([value or (missing,) * 4 for value in values], np.float32).reshape(-1, 4)
