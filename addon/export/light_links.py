"""Light and shadow linking: which objects each emitter lights, and which block its light."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np
from numpy.typing import NDArray

from ...native_bridge.scene.lights import Light
from .arrays import uid
from .instances.instance_table import InstanceTable, Owners

MAX_SETS = 63  # and set 0, which holds every object


class LinkSet(NamedTuple):
    """The uids that a collection names. If it includes none, it holds all that it leaves out."""

    included: frozenset[int] = frozenset()
    excluded: frozenset[int] = frozenset()

    def lacks(self, uids: NDArray[np.uint32]) -> NDArray[np.bool_]:
        lacking = np.isin(uids, list(self.excluded))
        return lacking | ~np.isin(uids, list(self.included)) if self.included else lacking


class LightLinks:
    def __init__(self) -> None:
        self._emitters: dict[int, tuple[int, int]] = {}  # by uid: its receivers, and its blockers
        self._sets: list[LinkSet] = []
        self.problems: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._emitters)

    def update(self, depsgraph: bpy.types.Depsgraph, changed: dict[int, Any] | None) -> bool:
        """Takes the objects that changed, or None if collections did. Returns if the links did."""
        if changed is not None and not any(
            key in self._emitters or any(_collections(ob)) for key, ob in changed.items()
        ):
            return False
        before = self._emitters, self._sets, self.problems
        self._emitters, self._sets, self.problems = {}, [LinkSet()], []
        # Asking each object of a large scene would take longer than asking Blender for the users.
        # A preview's scene is not in the file, which the user may be editing meanwhile.
        in_file = depsgraph.scene in bpy.data.scenes.values()
        collections = bpy.data.collections if in_file else ()
        users = bpy.data.user_map(subset=collections, value_types={"OBJECT"}) if collections else {}
        known: dict[Any, LinkSet] = {None: LinkSet()}
        for ob in sorted(set().union(*users.values()), key=lambda it: it.name_full):
            linked = _collections(ob)
            if any(linked) and ob.evaluated_get(depsgraph).is_evaluated:
                known |= {it: _read_set(it) for it in linked if it not in known}
                receivers, blockers = (self._number(known[it], ob) for it in linked)
                self._emitters[uid(ob)] = receivers, blockers
        return before != (self._emitters, self._sets, self.problems)

    def split(self, rows: InstanceTable) -> tuple[Owners, dict[str, Any], NDArray[np.uint32]]:
        """Owners that are linked alike, their columns of Objects, and the uid each row follows.

        An instance follows its own object if any link names that, and else its instancer.
        """
        named = {*self._emitters}.union(*(uids for link_set in self._sets for uids in link_set))
        own = np.array([part.uid if part.uid in named else 0 for part in rows.parts], np.uint32)
        own = own.take(rows.part)
        keys = np.where(own, own, rows.uids.take(rows.root_of_row))
        pairs, of_row = np.unique(
            rows.owners.of_row.astype(np.int64) << 32 | keys, return_inverse=True
        )
        columns: list[Any] = [column.take(pairs >> 32) for column in rows.owners[1:]]
        owners = Owners(of_row.astype(np.uint32), *columns)

        uids = pairs.astype(np.uint32)
        excluded, sets = np.zeros(len(uids), np.uint64), np.zeros(len(uids), np.uint32)
        for number, link_set in enumerate(self._sets):
            excluded[link_set.lacks(uids)] |= np.uint64(1 << number)
        for key, (receivers, blockers) in self._emitters.items():
            sets[uids == key] = receivers | blockers << 8
        return owners, {"excluded_from": excluded, "link_sets": sets}, keys

    def linked(self, light: Light, key: int) -> Light:
        if key not in self._emitters:
            return light
        receivers, blockers = self._emitters[key]
        return replace(light, receiver_set=receivers, blocker_set=blockers)

    def _number(self, link_set: LinkSet, emitter: Any) -> int:
        if link_set not in self._sets:
            if len(self._sets) > MAX_SETS:
                limit = f"past the limit of {MAX_SETS} different collections"
                self.problems.append(f"{emitter.name}: its linking is ignored, {limit}")
                return 0
            self._sets.append(link_set)
        return self._sets.index(link_set)


def _collections(ob: Any) -> tuple[Any, Any]:
    linking = ob.light_linking
    return linking.receiver_collection, linking.blocker_collection


def _read_set(collection: Any) -> LinkSet:
    states: dict[str, set[int]] = {"INCLUDE": set(), "EXCLUDE": set()}
    members: Iterable[tuple[Any, Iterable[Any]]] = (
        *zip(collection.collection_objects, ([it] for it in collection.objects), strict=True),
        *zip(
            collection.collection_children,
            (it.all_objects for it in collection.children),
            strict=True,
        ),
    )
    for link, objects in members:
        states[link.light_linking.link_state].update(map(uid, objects))
    return LinkSet(frozenset(states["INCLUDE"]), frozenset(states["EXCLUDE"]))
