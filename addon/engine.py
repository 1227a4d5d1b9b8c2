"""The MESHLET render engine. It only forwards, and imports the renderer on first use."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import bpy

from .ui.render_passes import (
    MATTES,
    blender_pass,
    enabled_aovs,
    enabled_mattes,
    enabled_passes,
    matte_pass_names,
)

if TYPE_CHECKING:
    from .final import FinalRender
    from .viewport.session import ViewportSession


class MeshletEngine(bpy.types.RenderEngine):
    bl_idname = "MESHLET"
    bl_label = "Meshlet"
    bl_use_eevee_viewport = True  # Material Preview stays EEVEE's
    bl_use_preview = True
    bl_use_shading_nodes_custom = False
    bl_use_custom_freestyle = (
        True  # or Blender starts EEVEE, and compiles its shaders, for the lines
    )
    bl_write_viewport_depth = True  # read from Blender 5.3 on

    _final: "FinalRender | None" = None
    _session: "ViewportSession | None" = None

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if exiting():  # all is closed already, and modules may have lost their globals
            return
        # Blender has freed the engine by now, and plain attribute access would raise.
        for held in object.__getattribute__(self, "__dict__").values():
            held.close()

    def update_render_passes(self, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> None:
        self.register_pass(scene, view_layer, "Combined", 4, "RGBA", "COLOR")
        for key in enabled_passes(view_layer):
            _, name, channels, socket = blender_pass(key)
            self.register_pass(scene, view_layer, name, len(channels), channels, socket)
        for kind, name in enabled_aovs(view_layer):
            channels = "RGBA" if kind == "COLOR" else "X"
            self.register_pass(scene, view_layer, name, len(channels), channels, kind)
        for key in enabled_mattes(view_layer):
            for name in matte_pass_names(key, view_layer):
                self.register_pass(scene, view_layer, name, 4, *MATTES[key][2:])

    def render(self, depsgraph: bpy.types.Depsgraph) -> None:
        if self._final is None:
            from .final import FinalRender

            self._final = FinalRender()
        self._final.render(self, depsgraph)

    def render_frame_finish(self) -> None:
        if self._final is not None:
            self._final.finish_frame()

    def view_update(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        self._viewport().update(context, depsgraph)

    def view_draw(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        self._viewport().draw(context, depsgraph)

    def _viewport(self) -> "ViewportSession":
        if self._session is None:
            import weakref

            from .viewport.session import ViewportSession

            # A strong reference would keep the engine, and all it holds, after Blender drops it.
            self._session = ViewportSession(weakref.proxy(self))
        return self._session
