"""Turns Blender's list of updates into the records that must be read again."""

from collections.abc import Container, Iterable

import bpy

from .arrays import uid
from .instances.object_cache import ObjectCache
from .instances.object_settings import bare_mesh, is_hidden, read_object_settings, read_values
from .materials.palette import Palette

_SHADING = (bpy.types.Material, bpy.types.World, bpy.types.NodeTree, bpy.types.Image)


class Changes:
    """What one update of the dependency graph has made stale."""

    def __init__(
        self,
        depsgraph: bpy.types.Depsgraph,
        updates: Iterable[bpy.types.DepsgraphUpdate],
        records: ObjectCache,
        palette: Palette,
        roots: Container[int],
        hidden: dict[int, bool],
    ) -> None:
        """`hidden` is each object's switch when last seen, and is brought up to date.

        A root that it lacks was not hidden.
        """
        self.objects: dict[int, bpy.types.Object] = {}
        self.membership = False  # the view layer may show other objects
        self._records, self._palette = records, palette
        self._final = depsgraph.mode == "RENDER"
        flagged, restyled = [], False
        repainted: set[int] = set()
        for update in updates:
            block = update.id
            if isinstance(block, bpy.types.Object):
                key = block.original.session_uid
                self.objects[key] = block
                flagged.append(
                    (key, block, update.is_updated_geometry, update.is_updated_transform)
                )
            elif isinstance(block, _SHADING):
                palette.invalidate(block)
                restyled = True
            elif isinstance(block, bpy.types.Mesh) and update.is_updated_geometry:
                records.mesh_edits.note(update)
            elif isinstance(block, bpy.types.Mesh):
                repainted.add(uid(block))
            elif isinstance(block, bpy.types.Light):
                palette.invalidate(block)
                records.drop(uid(block))
            elif isinstance(block, bpy.types.Collection):
                records.drop(uid(block))
            self.membership |= isinstance(block, bpy.types.Scene | bpy.types.Collection)
        for key in palette.refresh(depsgraph):
            records.drop_users(key)
        related = self.membership
        for key, ob, reshaped, moved in flagged:
            now_hidden = is_hidden(ob, self._final)
            if hidden.get(key, False if key in roots else None) is not now_hidden:
                hidden[key], self.membership = now_hidden, True
                records.drop_users(key)
            elif moved:
                records.drop_users(key)
            record = records.valid.get(key)
            # After a material edit, Blender 5.3 flags the geometry of objects without modifiers.
            if reshaped and restyled and record and record.bare_mesh in repainted:
                reshaped = bare_mesh(ob) != record.bare_mesh
            if record and (reshaped or self._differs(key, ob, moved or related)):
                records.drop(key)

    def _differs(self, key: int, ob: bpy.types.Object, displaced: bool) -> bool:
        record = self._records.valid[key]
        settings = read_object_settings(ob, self._palette, self._final)
        if record.settings and settings.instancing != record.settings.instancing:
            self.membership = True
        return (
            settings != record.settings
            or record.name not in ("", ob.name)
            or (displaced and record.in_world)
            or (record.values or {}) != read_values(record.whole.wanted, ob, ob.data)
        )
