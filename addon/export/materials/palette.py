"""The materials in use, by uid, and what each asks of the geometry."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import bpy

from ....native_bridge.geometry.files.linked import LinkedFile
from ....native_bridge.geometry.model import DEFAULT_UV, Geometry
from ....native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ....native_bridge.geometry.storage.page_file import PagedGeometry
from ....native_bridge.materials import scans
from ....native_bridge.materials.model import Displacement, Material
from ....native_bridge.scene.solid import ACTIVE_COLOR, POLYGON_CORNER
from ...ui.solid_settings import shading_of, wire_opacity
from ..arrays import uid
from . import MaterialExporter
from .linked_looks import LinkedLooks, Look
from .viewport_display import DisplayStyle

DOTS, SPLATS = -1, -2  # the keys of the materials for meshes of only vertices, and for splats
_BUILT_IN: dict[int, Callable[[], Material]] = {DOTS: scans.dots, SPLATS: scans.splats}
SHOWS_VERTICES = "meshlet_shows_vertices"  # a scene's custom property, for its final renders
VELOCITY = "velocity"  # the attribute of fluids and caches, in object space and a second


class Needs(NamedTuple):
    attributes: frozenset[str] = frozenset()
    instance_attributes: frozenset[str] = frozenset()
    tangents: bool = False
    displacements: frozenset[Displacement] = frozenset()
    grids: frozenset[str] = frozenset()  # of a volume object; none if it shows nothing
    strand_width: float = 1.0

    def joined(self, other: "Needs") -> "Needs":
        return Needs(
            self.attributes | other.attributes,
            self.instance_attributes | other.instance_attributes,
            self.tangents or other.tangents,
            self.displacements | other.displacements,
            self.grids | other.grids,
            min(self.strand_width, other.strand_width),
        )


class Style(NamedTuple):
    """What the view asks of every material and mesh."""

    display: DisplayStyle | None = None  # None outside the Solid view
    wires: bool = False
    in_viewport: bool = False  # which shows the vertex colours of empty slots if nothing is lit
    shows_vertices: bool = False  # of meshes that have nothing else, which Cycles leaves out
    uvs: bool = False  # for the UV pass
    velocities: bool = False  # for motion blur

    @classmethod
    def of(cls, scene: bpy.types.Scene, space: bpy.types.SpaceView3D | None) -> "Style":
        shading, display = shading_of(scene, space), None
        if scene.meshlet.view == "SOLID":
            display = DisplayStyle(shading.color_type, shading.show_backface_culling)
        shows_vertices = bool(space or display or scene.get(SHOWS_VERTICES))
        return cls(display, wire_opacity(scene, space) > 0, space is not None, shows_vertices)


PLAIN = Style(DisplayStyle("SINGLE", backface_culling=False), shows_vertices=True)


class Palette:
    """Key 0 is an empty slot."""

    def __init__(self) -> None:
        self._exporter = MaterialExporter()
        self._needs: dict[int, Needs] = {}
        self._joined: dict[tuple[int, ...], Needs] = {}
        self._linked = LinkedLooks()
        self._override = 0
        self._stale = False
        self._style = Style()
        self.materials: dict[int, Material] = {}
        self.world = self._exporter.world(None)

    def key(self, material: bpy.types.Material | None) -> int:
        key = uid(material)
        if key not in self.materials:
            found = self.materials.get(self._override) if self._override else None
            self._enter(key, found or self._exporter.material(material), exact=True)
        return key

    def built_in(self, key: int) -> int:
        """Takes DOTS or SPLATS into use. Dots need their colours only while they are shown."""
        if key not in self.materials:
            self._enter(key, _BUILT_IN[key](), exact=True)
        return key

    def linked(self, look: Look, material: bpy.types.Material | None) -> int:
        """The key for a slot of a linked file. `material` is its Empty's, or the override."""
        key = self._linked.key(look)
        if key not in self.materials:
            self._enter(key, self._linked_material(key, material), exact=True)
        return key

    @property
    def unread_images(self) -> int:
        return len(self._linked.unread)

    def read_images(self, wait: bool, is_shown: bool) -> bool:
        """Of linked files. Returns whether `describe_files` is due."""
        return self._linked.read_images(wait, is_shown)

    def describe_files(self, geometries: Mapping[StoredMesh, Geometry]) -> None:
        """Colours linked files by what their builds have found. It never touches bpy."""
        if not self._linked.entries:
            return
        notes = {
            file.path: geometry.notes
            for mesh, geometry in geometries.items()
            if isinstance(file := mesh.content.mesh, LinkedFile)
            and isinstance(geometry, PagedGeometry)
        }
        if self._linked.describe(notes):
            self.materials |= {key: self._linked.material(key) for key in self._linked.entries}

    @property
    def shows_vertices(self) -> bool:
        return self._style.shows_vertices

    def lamp(self, light: bpy.types.Light) -> Material:
        return self._exporter.lamp(light)

    def needs(self, keys: tuple[int, ...]) -> Needs:
        if keys not in self._joined:
            joined = Needs()
            for key in keys:
                joined = joined.joined(self._needs[key])
            self._joined[keys] = joined
        return self._joined[keys]

    @property
    def is_solid(self) -> bool:
        return self._style.display is not None

    @property
    def colors_by_name(self) -> bool:
        """Whether objects take Solid mode's Random colours."""
        return self._style.display is not None and self._style.display.color_type == "RANDOM"

    def set_style(self, style: Style) -> None:
        if style != self._style:
            self._style, self._stale = style, True
            self._exporter.set_display(style.display)

    def invalidate(self, block: bpy.types.ID | None = None) -> None:
        """A material, world, light, node tree or image changed. With none, the frame did."""
        if block is not None:
            self._exporter.invalidate(block)
        self._stale = True

    def refresh(self, depsgraph: bpy.types.Depsgraph) -> list[int]:
        """Compiles what changed. Returns the materials whose geometry must be read again."""
        layer = depsgraph.view_layer_eval
        self._exporter.set_frame(depsgraph.scene_eval.frame_current)
        world = layer.world_override or depsgraph.scene_eval.world
        self.world = self._exporter.world(world if layer.use_sky else None)
        override = uid(layer.material_override)
        if not self._stale and override == self._override:
            return []
        self._stale, self._override = False, override
        # Freestyle keeps its lines in a scene that is not in the file, and their materials too.
        in_file = depsgraph.scene in bpy.data.scenes.values()
        blocks = bpy.data.materials if in_file else [block.original for block in depsgraph.ids]
        originals = {block.session_uid: block for block in blocks}
        changed = []
        for key in [*self.materials, override] if override else [*self.materials]:
            linked = self._linked.entries.get(key)
            original = originals.get(override or (linked.look.coloring.material if linked else key))
            block = original and original.evaluated_get(depsgraph)
            material = (
                self._linked_material(key, block) if linked else self._exporter.material(block)
            )
            material = _BUILT_IN[key]() if key in _BUILT_IN else material
            # The viewport keeps attributes that are no longer read, to leave the geometry alone.
            if self._enter(key, material, exact=depsgraph.mode == "RENDER"):
                changed.append(key)
        self._joined.clear()
        return changed

    def keep(self, keys: Iterable[int], depsgraph: bpy.types.Depsgraph) -> None:
        """Forgets all other materials."""
        for key in self.materials.keys() - {*keys, self._override}:
            del self.materials[key], self._needs[key]
        self._linked.keep(self.materials)
        self._stale = True
        self.refresh(depsgraph)  # the exporter keeps what it is asked for
        self._exporter.prune()

    def _linked_material(self, key: int, block: bpy.types.Material | None) -> Material:
        hiding = partial(self._exporter.without_classes, block)
        self._linked.prepare(key, self._exporter.material(block), self._style.display, hiding)
        return self._linked.material(key)

    def _enter(self, key: int, material: Material, exact: bool) -> bool:
        old = self._needs.get(key, Needs())
        attributes = material.attributes
        if key == DOTS and not self.shows_vertices:
            attributes = frozenset()
        if self._style.uvs:
            attributes |= {DEFAULT_UV}
        if self._style.velocities:
            attributes |= {VELOCITY}
        if self._style.wires:
            attributes |= {POLYGON_CORNER}
        if self._style.in_viewport and material.is_default:
            attributes |= {ACTIVE_COLOR}
        needs = Needs(attributes, material.instance_attributes, material.needs_tangents)
        self.materials[key] = material
        needs = needs if exact else old.joined(needs)
        displacements = frozenset([material.displacement] if material.displacement else [])
        grids = material.grid_volume.grids | {"density"} if material.grid_volume else frozenset()
        self._needs[key] = needs._replace(
            displacements=displacements, grids=grids, strand_width=material.strand_width
        )
        return self._needs[key] != old
