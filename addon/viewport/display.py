"""The picture on show: its textures, and what is where in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import bpy
import gpu
import numpy as np
from numpy.typing import ArrayLike

from . import programs
from .framing import Rectangle
from .painter import Picture, Surface

# From Blender 5.3 on, overlays keep the engine's depth. Before, they clear it.
KEEPS_DEPTH = "bl_write_viewport_depth" in bpy.types.RenderEngine.bl_rna.properties


@contextmanager
def state(blend: str = "NONE", writes_depth: bool = False) -> Iterator[None]:
    before = gpu.state.blend_get(), gpu.state.depth_test_get(), gpu.state.depth_mask_get()
    gpu.state.blend_set(blend)
    gpu.state.depth_test_set("ALWAYS" if writes_depth else "NONE")
    gpu.state.depth_mask_set(writes_depth)
    try:
        yield
    finally:
        gpu.state.blend_set(before[0])
        gpu.state.depth_test_set(before[1])
        gpu.state.depth_mask_set(before[2])


class SurfaceTextures:
    """Uploaded at first use, which for many pictures is never."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface

    @cached_property
    def depths(self) -> gpu.types.GPUTexture:
        return programs.texture(self.surface.depth)

    @cached_property
    def instances(self) -> gpu.types.GPUTexture:
        return programs.texture(self.surface.instances)


class Display:
    def __init__(self) -> None:
        self.picture: Picture | None = None
        self.textures: SurfaceTextures | None = None
        self.place: Rectangle = (0.0, 0.0, 1.0, 1.0)
        self.region_size = (1, 1)
        self._colors: gpu.types.GPUTexture | None = None

    def show(self, picture: Picture) -> None:
        self.picture, self._colors = picture, programs.texture(picture.color)
        if self.textures is None or self.textures.surface is not picture.surface:
            self.textures = SurfaceTextures(picture.surface)

    def clear(self) -> None:
        self.picture = self.textures = self._colors = None

    def draw(self, context: bpy.types.Context, with_depth: bool) -> None:
        """Scene-linear colour, to which Blender applies the view transform."""
        if self.picture is None:
            return
        with state():
            programs.run("color", place=self.place, colors=self._colors)
        if with_depth:
            with state("ADDITIVE_PREMULT", writes_depth=True):
                programs.run("depth", **self._depth_inputs(context))

    def erase_hidden_overlays(self, context: bpy.types.Context) -> None:
        """Does afterwards what a depth test would have done, from the depth that overlays wrote."""
        drawn = gpu.state.active_framebuffer_get().read_depth(0, 0, *self.region_size)
        lines = gpu.types.GPUTexture(self.region_size, format="R32F", data=drawn)
        # Along an axis, an orthographic view has its grid behind everything, and with no depth.
        view = context.region_data
        backdrop = view.is_orthographic_side_view and not view.is_perspective
        inputs = {"colors": self._colors, "lines": lines, "hasBackdrop": backdrop}
        with state("MULTIPLY", writes_depth=True):
            programs.run("erase", **inputs, **self._depth_inputs(context))

    def _depth_inputs(self, context: bpy.types.Context) -> dict[str, object]:
        assert self.picture and self.textures
        projection = context.region_data.window_matrix
        return {
            "place": self.place,
            "depths": self.textures.depths,
            "lens": (*projection[2][2:], *projection[3][2:]),
            "clipEnd": self.picture.request.camera.far,
        }

    def _texel(self, x: int, y: int) -> tuple[int, int] | None:
        if self.picture is None:
            return None
        low, high = np.reshape(self.place, (2, 2))
        across, up = ((np.array((x, y)) + 0.5) / self.region_size - low) / (high - low)
        height, width = self.picture.color.shape[:2]
        inside = 0 <= across < 1 and 0 <= up < 1
        return (int(up * height), int(across * width)) if inside else None

    def uid_at(self, x: int, y: int) -> int:
        """The `session_uid` of the object at a pixel of the region, or 0."""
        if self.picture is None or (texel := self._texel(x, y)) is None:
            return 0
        request, instance = self.picture.request, int(self.picture.surface.instances[texel])
        return instance and int(request.owner_uids[request.scene.instances.owner[instance - 1]])

    def hides(self, point: ArrayLike, x: int, y: int) -> bool:
        """Whether the surface at a pixel is nearer than a point of the world."""
        if self.picture is None or (texel := self._texel(x, y)) is None:
            return False
        to_world = self.picture.request.camera.to_world
        distance = (to_world[:3, 3] - np.asarray(point)) @ to_world[:3, 2]
        return bool(self.picture.surface.depth[texel] < distance)
