"""Outlines round the selected objects and the one under the cursor, from the picture's IDs."""

import bpy
import gpu
import numpy as np
from mathutils import Color
from numpy.typing import NDArray

from . import programs
from .display import Display, state

Uids = tuple[int, ...]
_HOVER_COLOR = (1.0, 1.0, 1.0, 0.6)


def _linear(color: object) -> tuple[float, ...]:
    return (*Color(color).from_srgb_to_scene_linear(), 1.0)


class Outlines:
    def __init__(self) -> None:
        self._table: gpu.types.GPUTexture | None = None
        self._made_from: tuple[object, object, tuple[Uids, int]] | None = None

    def draw(
        self, context: bpy.types.Context, display: Display, selected: Uids, hovered: int
    ) -> None:
        if not (display.picture and display.textures and (selected or hovered)):
            return
        selection = selected, context.active_object.session_uid if context.active_object else 0
        request, preferences = display.picture.request, context.preferences
        theme = preferences.themes[0].view_3d
        width = theme.outline_width * preferences.system.pixel_size
        texels_a_pixel = request.camera.width / display.region_size[0]
        texels_a_pixel /= display.place[2] - display.place[0]
        with state("ALPHA"):
            programs.run(
                "outline",
                place=display.place,
                instances=display.textures.instances,
                table=self._words(request.scene.instances.owner, request.owner_uids, selection),
                activeColor=_linear(theme.object_active),
                selectedColor=_linear(theme.object_selected),
                hoverColor=_HOVER_COLOR,
                hovered=hovered,
                reach=max(1, round(width * texels_a_pixel)),
            )

    def _words(
        self, owners: NDArray[np.uint32], uids: NDArray[np.uint32], selection: tuple[Uids, int]
    ) -> gpu.types.GPUTexture:
        """A word for the background, then one for each instance."""
        old = self._made_from
        if old is None or old[0] is not owners or old[1] is not uids or old[2] != selection:
            selected, active = selection
            words = uids << 2 | (uids == active) << 1 | np.isin(uids, selected)
            rows = len(owners) // programs.TABLE_WIDTH + 1
            table = np.zeros((rows, programs.TABLE_WIDTH), np.uint32)
            table.reshape(-1)[1 : len(owners) + 1] = words[owners]
            self._table, self._made_from = programs.texture(table), (owners, uids, selection)
        return self._table
