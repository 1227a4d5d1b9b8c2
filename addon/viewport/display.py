"""The picture on show: its textures, and what is where in it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import bpy
import gpu
import numpy as np
from mathutils import Color, Matrix
from numpy.typing import ArrayLike, NDArray

from ...native_bridge.errors import DeviceLostError
from ...native_bridge.vulkan.host_arrays import HostArray
from . import programs
from .framing import Rectangle
from .painter import Picture

# From Blender 5.3 on, overlays keep the engine's depth. Before, they clear it.
KEEPS_DEPTH = "bl_write_viewport_depth" in bpy.types.RenderEngine.bl_rna.properties
_HOVER_COLOR = (0.6, 0.6, 0.6, 0.6)  # premultiplied
_SOLID_ALPHA = 190  # of 255; a smoothed line reaches it in one row of pixels at most


@contextmanager
def state(blend: str = "NONE", depth_test: str = "NONE") -> Iterator[None]:
    """Depth is written wherever it is tested."""
    before = gpu.state.blend_get(), gpu.state.depth_test_get(), gpu.state.depth_mask_get()
    gpu.state.blend_set(blend)
    gpu.state.depth_test_set(depth_test)
    gpu.state.depth_mask_set(depth_test != "NONE")
    try:
        yield
    finally:
        gpu.state.blend_set(before[0])
        gpu.state.depth_test_set(before[1])
        gpu.state.depth_mask_set(before[2])


class Display:
    """A picture's memory goes when its device closes. What was not yet uploaded is left out."""

    def __init__(self) -> None:
        self.picture: Picture | None = None
        self.place: Rectangle = (0.0, 0.0, 1.0, 1.0)
        self.region_size = (1, 1)
        self._textures: dict[HostArray, gpu.types.GPUTexture] = {}

    def show(self, picture: Picture | None) -> None:
        self.picture, kept = picture, picture.preview.packed if picture else ()
        self._textures = {words: it for words, it in self._textures.items() if words in kept}

    def draw(self, projection: Matrix, with_depth: bool) -> None:
        """Scene-linear colour, to which Blender applies the view transform."""
        if self.picture is None:
            return
        packed = self.picture.preview.packed
        with suppress(DeviceLostError), state():
            inputs = {"place": self.place, "colors": self._texture(packed.colors)}
            if packed.is_draft:
                programs.run("draft color", grid=(*packed.depths.shape[::-1], 0, 0), **inputs)
            else:
                programs.run("still color", **inputs)
        if with_depth:
            with state("ADDITIVE_PREMULT", "ALWAYS"):
                self._run_on_surface("depth", lens=_lens(projection))

    def draw_outlines(self) -> None:
        if self.picture and (self.picture.highlights.selected or self.picture.highlights.hovered):
            with state("ALPHA_PREMULT"):
                self._run_on_surface("outline", **_outline_colors())

    def erase_hidden_overlays(self, projection: Matrix, has_backdrop: bool, in_front: bool) -> None:
        """Does afterwards what a depth test would have done, from the depth that overlays wrote.

        What they drew with no depth stays, unless it is a backdrop. Objects that are set to In
        Front write no depth here, so they would be erased along with a hidden line behind them.
        """
        drawn = gpu.state.active_framebuffer_get().read_depth(0, 0, *self.region_size)
        if in_front:
            drawn.dimensions = self.region_size[0] * self.region_size[1]
            np.asarray(drawn)[_wider_than_lines(*self.region_size).ravel()] = 0.0
        lines = gpu.types.GPUTexture(self.region_size, format="R32F", data=drawn)
        with state("MULTIPLY", "ALWAYS"):
            self._run_on_surface(
                "erase", lens=_lens(projection), lines=lines, hasBackdrop=has_backdrop
            )

    def erase_and_outline(self, projection: Matrix) -> None:
        """Reads nothing back, and so is far quicker, but also erases what has no depth."""
        with state("NONE", "LESS_EQUAL"):
            self._run_on_surface("erase and outline", lens=_lens(projection), **_outline_colors())

    def uid_at(self, x: int, y: int) -> int:
        """The `session_uid` of the object at a pixel of the region, or 0."""
        if self.picture is None:
            return 0
        request = self.picture.request
        instance = int(self._value_at(self.picture.preview.packed.instances, x, y) or 0)
        return instance and int(request.owner_uids[request.scene.instances.owner[instance - 1]])

    def hides(self, point: ArrayLike, x: int, y: int) -> bool:
        """Whether the surface at a pixel is nearer than a point of the world."""
        if self.picture is None:
            return False
        depth = self._value_at(self.picture.preview.packed.depths, x, y)
        to_world = self.picture.request.camera.to_world
        distance = (to_world[:3, 3] - np.asarray(point)) @ to_world[:3, 2]
        return depth is not None and bool(depth < distance)

    def _texture(self, words: HostArray) -> gpu.types.GPUTexture:
        """Uploaded at first use, which for many a surface is never."""
        if words not in self._textures:
            self._textures[words] = programs.texture(words)
        return self._textures[words]

    def _run_on_surface(self, program: str, **inputs: object) -> None:
        assert self.picture
        packed = self.picture.preview.packed
        height, width = (side / packed.stride for side in packed.depths.shape)
        with suppress(DeviceLostError):
            surface, grid = self._texture(packed.surface), (width, height, packed.is_draft, 0)
            programs.run(program, place=self.place, surface=surface, grid=grid, **inputs)

    def _value_at(self, values: HostArray | None, x: int, y: int) -> Any:
        low, high = np.reshape(self.place, (2, 2))
        across, up = ((np.array((x, y)) + 0.5) / self.region_size - low) / (high - low)
        if values is not None and 0 <= across < 1 and 0 <= up < 1:
            with suppress(DeviceLostError), values.mapped() as array:
                return array[int(up * values.shape[0]), int(across * values.shape[1])]
        return None


def _wider_than_lines(width: int, height: int) -> NDArray[np.bool_]:
    """The pixels at which the overlays hold something solid, such as a bone."""
    colors = np.empty((height, width, 4), np.uint8)
    data = gpu.types.Buffer("UBYTE", colors.size, colors.reshape(-1))
    gpu.state.active_framebuffer_get().read_color(0, 0, width, height, 4, 0, "UBYTE", data=data)
    solid: NDArray[np.bool_] = colors[..., 3] > _SOLID_ALPHA
    line_width = max(round(bpy.context.preferences.system.pixel_size), 1)
    for axis in (0, 1):
        solid &= np.roll(solid, line_width, axis)
    return solid


def _lens(projection: Matrix) -> tuple[float, ...]:
    return *projection[2][2:], *projection[3][2:]


def _outline_colors() -> dict[str, tuple[float, ...]]:
    theme = bpy.context.preferences.themes[0].view_3d
    active, selected = (
        (*Color(color).from_srgb_to_scene_linear(), 1.0)
        for color in (theme.object_active, theme.object_selected)
    )
    return {"activeColor": active, "selectedColor": selected, "hoverColor": _HOVER_COLOR}
