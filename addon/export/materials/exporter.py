"""The cache of compiled materials."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from weakref import ref

from ....native_bridge.materials import plain
from ....native_bridge.materials.model import Material
from ....native_bridge.materials.volumes import default_smoke
from .compiler import compile_lamp, compile_material, compile_world
from .images import ImageCache
from .viewport_display import DisplayStyle, display_material


@dataclass(frozen=True)
class _Dependencies:
    ids: frozenset[int]  # the session_uid of each node tree and image
    frames: frozenset[tuple[int, int]]  # each image, and the frame of it that shows
    animated: bool


@dataclass
class _Entry:
    compiled: ref[Material]  # an entry lasts for as long as its Material is in use
    dependencies: _Dependencies
    stale: bool = False


class MaterialExporter:
    """Gives the same Material until something that it was made from changes."""

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._users: dict[int, set[int]] = {}  # of each node tree and image
        self._images = ImageCache()
        self._display: DisplayStyle | None = None
        self._default = self._make_default()
        self._no_world = plain.world((0.0, 0.0, 0.0))

    def material(self, material: Any) -> Material:
        if material is None:
            return self._default
        shown = partial(display_material, style=self._display) if self._display else None
        return self._get(material, shown or compile_material)

    def without_classes(self, material: Any, hidden: frozenset[int]) -> Material:
        """Compiled anew. It changes only when `material` gives another."""
        return compile_material(material, self._images, hidden)

    def world(self, world: Any) -> Material:
        return self._no_world if world is None or self._display else self._get(world, compile_world)

    def set_display(self, style: DisplayStyle | None) -> None:
        """With a style, materials are as the Solid view shows them."""
        if style != self._display:
            self._display = style
            self._default = self._make_default()
            for entry in self._entries.values():
                entry.stale = True

    def lamp(self, light: Any) -> Material:
        return self._get(light, compile_lamp)

    def set_frame(self, frame: int) -> None:
        """The scene's, which image sequences follow."""
        self._images.scene_frame = frame

    def invalidate(self, changed: Any) -> None:
        """Takes a material, world, light, node group or image."""
        uid = changed.original.session_uid
        self._images.forget(uid)
        for key in uid, *self._users.pop(uid, ()):
            if key in self._entries:
                self._entries[key].stale = True

    def prune(self) -> None:
        """Drops the images of materials that nothing holds any more."""
        self._entries = {uid: entry for uid, entry in self._entries.items() if entry.compiled()}
        live = self._entries.keys()
        self._users = {used: kept for used, users in self._users.items() if (kept := users & live)}
        dependencies = (entry.dependencies for entry in self._entries.values())
        self._images.keep_only({frame for each in dependencies for frame in each.frames})

    def _make_default(self) -> Material:
        if self._display:
            return display_material(None, self._images, self._display)
        return replace(plain.principled("Default"), is_default=True, grid_volume=default_smoke())

    def _get(self, owner: Any, compile_it: Callable[[Any, ImageCache], Material]) -> Material:
        uid = owner.original.session_uid
        entry = self._entries.get(uid)
        if entry and entry.dependencies.animated:
            entry.stale |= _dependencies(owner, self._images) != entry.dependencies
        known = entry.compiled() if entry else None
        if entry and known and not entry.stale:
            return known
        compiled = compile_it(owner, self._images)
        if known and known.same_as(compiled):
            compiled = known
        entry = self._entries[uid] = _Entry(ref(compiled), _dependencies(owner, self._images))
        for used in entry.dependencies.ids:
            self._users.setdefault(used, set()).add(uid)
        return compiled


def _dependencies(owner: Any, images: ImageCache) -> _Dependencies:
    """Unplugged images count, so that plugging one in again does not decode it again."""
    ids: set[int] = set()
    frames: set[tuple[int, int]] = set()
    animated, trees = False, [owner.node_tree]
    while trees:
        tree = trees.pop()
        if tree is None or tree.original.session_uid in ids:
            continue
        ids.add(tree.original.session_uid)
        for node in tree.nodes:
            trees.append(getattr(node, "node_tree", None))
            if node.type in ("TEX_IMAGE", "TEX_ENVIRONMENT") and node.image:
                ids.add(uid := node.image.original.session_uid)
                frames.add((uid, images.frame_of(node.image, node.image_user)))
                animated |= node.image.source == "SEQUENCE"
    return _Dependencies(frozenset(ids), frozenset(frames), animated)
