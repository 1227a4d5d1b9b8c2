"""Instances as flat tables. `place` nests them: it makes objects, collections and the scene."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....native_bridge.errors import LimitError
from ....native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ....native_bridge.scene.grids import Grids
from ....native_bridge.scene.lights import Light
from ..arrays import Floats
from .random_ids import Lineage, Words, hash_name
from .transforms import IDENTITY, RowChoice, compose, take

MAX_INSTANCES = 1 << 26
Color = tuple[float, float, float, float]
Values = Mapping[str, Color]  # by the names in Material.instance_attributes
_FIRST = np.zeros(1, np.intp)


class Part(NamedTuple):
    """A mesh or a light, with what its own object says about it."""

    content: StoredMesh | Light
    materials: tuple[int, ...]  # keys of the palette
    name: str  # empty, with a uid of 0, where each root that shows it is its object
    uid: int
    pass_index: int
    flags: int
    values: Values
    point_size: float
    grids: Grids | None = None  # of a volume object, whose mesh is the box around them


@dataclass(slots=True, eq=False)
class Assembly:
    """Rows of parts. Nothing changes one once it is made."""

    parts: list[Part]
    part: NDArray[np.intp]  # for each row, an index into parts
    transforms: Floats
    wanted: frozenset[str]  # the instance attributes that its materials read
    attributes: Mapping[str, Floats]  # (rows, 4); NaN where no instancer has given one yet
    lineage: Callable[[], Lineage] | None = None  # None is one part, with no ids

    @classmethod
    def of(cls, part: Part, wanted: frozenset[str] = frozenset()) -> "Assembly":
        return cls([part], _FIRST, IDENTITY, wanted, _NO_ATTRIBUTES)


_NO_ATTRIBUTES: dict[str, Floats] = {}
EMPTY = Assembly([], _FIRST[:0], IDENTITY[:0], frozenset(), _NO_ATTRIBUTES)


class Placement(NamedTuple):
    """Copies of some assemblies."""

    choice: RowChoice = None  # which assembly each copy shows; None is each once
    transforms: Floats | None = None  # None leaves them where they are
    ids: Callable[[], Words] | None = None  # None adds no level to the persistent ids
    odd_if_nested: bool = False  # rows that have an id already get this copy's plus 1
    attribute: Callable[[str], Floats | None] = lambda name: None


def place(children: Sequence[Assembly], placement: Placement) -> Assembly:
    """Every row of the first copy, then every row of the second, and so on."""
    sizes = np.array([len(child.part) for child in children], np.intp)
    if not sizes.any():
        return EMPTY
    copies, sources = _rows(sizes, placement.choice)
    part_counts = np.array([len(child.parts) for child in children], np.intp)
    part = np.concatenate([child.part for child in children])
    part += (part_counts.cumsum() - part_counts).repeat(sizes)

    outer = placement.transforms
    if outer is not None and all(it.transforms is IDENTITY or it is EMPTY for it in children):
        transforms = take(outer, copies)
    else:
        arrays = [child.transforms for child in children if child is not EMPTY]
        inner = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        if outer is None:
            transforms = take(inner, sources)
        else:
            in_place = sources is None and len(arrays) > 1
            transforms = compose(outer, copies, inner, sources, in_place)

    wanted = frozenset().union(*{child.wanted for child in children})
    attributes = {}
    for name in wanted:
        column = None
        if any(name in child.attributes for child in children):
            column = take(np.concatenate([_column(it, name) for it in children]), sources)
        if name.startswith("INSTANCER:") and (given := placement.attribute(name)) is not None:
            given = take(given, copies)
            column = given if column is None else np.where(np.isnan(column), given, column)
        if column is not None:
            attributes[name] = column

    parts = [part for child in children for part in child.parts]
    # Few materials read the random number, so it waits until one does.
    lineages = [child.lineage or child.parts for child in children]
    lineage = partial(
        _lineage, lineages, sizes, placement.choice, placement.ids, placement.odd_if_nested
    )
    return Assembly(parts, take(part, sources), transforms, wanted, attributes, lineage)


def join(*children: Assembly) -> Assembly:
    filled = [child for child in children if child is not EMPTY]
    return filled[0] if len(filled) == 1 else place(filled, Placement())


def numbered(child: Assembly, number: int) -> Assembly:
    """The same rows, one level deeper in their persistent ids."""
    if child is EMPTY:
        return child
    ids = partial(np.full, 1, number, np.uint32)
    sizes = np.array([len(child.part)])
    lineage = partial(_lineage, [child.lineage or child.parts], sizes, None, ids, False)
    return Assembly(
        child.parts, child.part, child.transforms, child.wanted, child.attributes, lineage
    )


def _rows(sizes: NDArray[np.intp], choice: RowChoice) -> tuple[RowChoice, RowChoice]:
    """For each new row: its copy, and its row among those of all the children."""
    if (sizes == 1).all():
        return None, choice
    counts = take(sizes, choice)
    total = int(counts.sum())
    if total > MAX_INSTANCES:
        raise LimitError(f"{total:,} instances are past the limit of {MAX_INSTANCES:,}.")
    copies = np.arange(len(counts)).repeat(counts)
    if choice is None:
        return copies, None
    shifts = sizes.cumsum().take(choice) - counts.cumsum()
    return copies, np.arange(total) + shifts.repeat(counts)


def _lineage(
    children: list[Callable[[], Lineage] | list[Part]],
    sizes: NDArray[np.intp],
    choice: RowChoice,
    ids: Callable[[], Words] | None,
    odd_if_nested: bool,
) -> Lineage:
    hashes = np.zeros(sizes.sum(), np.uint32)
    nested = np.zeros(len(hashes), np.bool_)
    for child, end, size in zip(children, sizes.cumsum().tolist(), sizes.tolist(), strict=True):
        if callable(child):
            hashes[end - size : end], nested[end - size : end] = child()
        elif child:
            hashes[end - 1] = hash_name(child[0].name)
    copies, sources = _rows(sizes, choice)
    inner = Lineage(take(hashes, sources), take(nested, sources))
    if ids is None:
        return inner
    numbers = take(ids(), copies)
    return inner.within(numbers + inner.nested if odd_if_nested else numbers)


def _column(child: Assembly, name: str) -> Floats:
    column = child.attributes.get(name)
    return np.full((len(child.part), 4), np.nan, np.float32) if column is None else column
