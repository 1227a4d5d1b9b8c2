"""Where each instance and its vertices are at other times, for motion blur and the Vector pass."""

from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np
from numpy.typing import NDArray

from ....native_bridge.geometry.equality import same
from ....native_bridge.geometry.model import Attribute, MeshContent, Source
from ....native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ....native_bridge.scene.model import Moment, Scene
from ..arrays import Floats, uid
from ..materials.palette import VELOCITY
from .instance_table import InstanceTable
from .transforms import take

type Mask = NDArray[np.bool_]
_RIGID = -2  # in place of a part: not even velocities move its vertices


class Snapshot(NamedTuple):
    identities: NDArray[np.uint64]  # the same for an instance in every frame
    transforms: Floats
    parts: NDArray[np.intp]  # each instance's place in `contents`; -1 for none
    contents: list[MeshContent | None]  # None for a lamp
    seconds: float | None = None  # from the frame, where velocity attributes are to count

    @classmethod
    def of(cls, rows: InstanceTable, chosen: NDArray[np.intp] | slice | None = None) -> "Snapshot":
        chosen = np.flatnonzero(rows.drawable) if chosen is None else chosen
        roots = rows.uids.astype(np.uint64).take(take(rows.root_of_row, chosen))
        shown = [part.content for part in rows.parts]
        return cls(
            roots << np.uint64(32) | take(rows.random_ids, chosen),
            rows.lend_transforms(chosen),
            take(rows.part, chosen).astype(np.intp),
            [it.content if isinstance(it, StoredMesh) else None for it in shown],
        )

    def matched(self, other: "Snapshot") -> "Snapshot":
        """The other, in these rows. An instance that it lacks, or has twice, stands still."""
        if np.array_equal(self.identities, other.identities):
            return other
        known, rows, counts = np.unique(other.identities, return_index=True, return_counts=True)
        transforms, parts = self.transforms.copy(), np.full_like(self.parts, -1)
        if len(known):
            places = known.searchsorted(self.identities).clip(max=len(known) - 1)
            found = (known[places] == self.identities) & (counts[places] == 1)
            theirs = rows[places[found]]
            transforms[found], parts[found] = other.transforms[theirs], other.parts[theirs]
        return other._replace(identities=self.identities, transforms=transforms, parts=parts)

    def held(self, other: "Snapshot", still: Mask, rigid: Mask) -> "Snapshot":
        """The other, in these rows, of which some keep their place and some their shape."""
        match = self.matched(other)
        if not (still.any() or rigid.any()):
            return match
        transforms = np.where(still[:, None, None], self.transforms, match.transforms)
        return match._replace(transforms=transforms, parts=np.where(rigid, _RIGID, match.parts))


def unblurred(
    depsgraph: bpy.types.Depsgraph, rows: InstanceTable, chosen: NDArray[np.intp] | slice
) -> tuple[Mask, Mask]:
    """The instances whose object or instancer turns motion blur off, and those that do not deform.

    The switches are Cycles', and absent while that is disabled.
    """
    switches = (
        [
            (uid(it), it.cycles)
            for it in depsgraph.ids
            if isinstance(it, bpy.types.Object) and it.is_property_set("cycles")
        ]
        if "cycles" in bpy.types.Object.bl_rna.properties
        else []
    )
    parts = np.array([it.uid for it in rows.parts], np.uint32).take(take(rows.part, chosen))
    objects = np.stack([parts, rows.uids.take(take(rows.root_of_row, chosen))])
    still = np.isin(objects, [key for key, it in switches if not it.use_motion_blur]).any(axis=0)
    rigid = np.isin(objects, [key for key, it in switches if not it.use_deform_motion]).any(axis=0)
    return still, still | rigid


class Deformation(NamedTuple):
    instance: int  # the first that deforms in this way
    content: MeshContent
    others: list[Source]  # at the other times, with as many vertices


def deformations(
    now: Snapshot, matches: list[Snapshot]
) -> tuple[NDArray[np.intp], list[Deformation]]:
    """The ways in which instances deform, and each instance's place among them, or -1."""
    kinds = now.parts
    for match in matches:
        pairs = kinds * (len(match.contents) - _RIGID) + match.parts - _RIGID
        _, firsts, kinds = np.unique(pairs, return_index=True, return_inverse=True)
    numbers = np.full(len(firsts), -1, np.intp)
    found: list[Deformation] = []
    for kind, row in enumerate(firsts.tolist()):
        if content := now.contents[now.parts[row]]:
            own = content.mesh
            others = [_counterpart(own, match, row) for match in matches]
            if not all(same(own.positions, other.positions) for other in others):
                numbers[kind] = len(found)
                found.append(Deformation(row, content, others))
    return numbers[kinds], found


def _counterpart(own: Source, match: Snapshot, row: int) -> Source:
    """As in Cycles, a mesh whose number of vertices changes moves only by its velocities."""
    velocity = own.attributes.get(VELOCITY) if match.parts[row] != _RIGID else None
    if velocity and match.seconds is not None and _is_vector_of_points(velocity):
        return replace(own, positions=own.positions + velocity.values * np.float32(match.seconds))
    other = match.contents[match.parts[row]] if match.parts[row] >= 0 else None
    return other.mesh if other and len(other.mesh.positions) == len(own.positions) else own


def _is_vector_of_points(attribute: Attribute) -> bool:
    return attribute.domain == "POINT" and attribute.values.shape[1] == 3


def with_motion(scene: Scene, now: Snapshot, before: Snapshot, after: Snapshot) -> Scene:
    earlier, later = (_moment(scene, now, now.matched(other)) for other in (before, after))
    return replace(scene, instances=replace(scene.instances, motion=(earlier, later)))


def _moment(scene: Scene, now: Snapshot, match: Snapshot) -> Moment:
    of_instance, found = deformations(now, [match])
    shown = [scene.geometries[scene.instances.geometry[it.instance]] for it in found]
    pairs = zip(shown, found, strict=True)
    positions = [geometry.own_positions(it.others[0].positions) for geometry, it in pairs]
    return Moment(match.transforms, of_instance, positions)
