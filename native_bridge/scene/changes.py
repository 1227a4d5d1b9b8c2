"""Which rows of a scene's tables differ from those of the scenes just before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import is_not
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Rows = NDArray[np.intp]

NO_ROWS: Rows = np.zeros(0, np.intp)
_STEPS_KEPT = 16  # a consumer that skips more scenes than this takes whole tables


class ChangedRows(NamedTuple):
    """Ascending row numbers. None means that any row may differ, and their number too."""

    transforms: Rows | None = None  # of Instances.transforms
    geometries: Rows | None = None  # of Scene.geometries

    def joined(self, other: "ChangedRows") -> "ChangedRows":
        return ChangedRows(*map(_union, self, other))


@dataclass(frozen=True, eq=False)
class History:
    """The last steps that led to a scene. It names scenes by token, and keeps none alive."""

    token: object = field(default_factory=object)
    steps: tuple[tuple[object, ChangedRows], ...] = ()  # each from that token's scene; newest first

    def extended(self, changed: ChangedRows) -> "History":
        return History(steps=((self.token, changed), *self.steps[: _STEPS_KEPT - 1]))

    def since(self, earlier: "History") -> ChangedRows:
        changed = ChangedRows(NO_ROWS, NO_ROWS)
        for token, step in self.steps:
            changed = changed.joined(step)
            if token is earlier.token:
                return changed
        return ChangedRows()


def replaced_rows(old: Sequence[object], new: Sequence[object]) -> Rows | None:
    """Those that hold another object. None if the lists differ in length."""
    if old is new:
        return NO_ROWS
    if len(old) != len(new):
        return None
    return np.flatnonzero(np.fromiter(map(is_not, old, new), np.bool_, len(new)))


def _union(first: Rows | None, second: Rows | None) -> Rows | None:
    if first is None or second is None:
        return None
    return np.union1d(first, second) if len(first) else second
