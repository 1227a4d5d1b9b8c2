"""One playblast: what a viewport shows, frame after frame, at the size of a final render."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import lru_cache

import bpy

from ....native_bridge.renderer import Renderer
from ....native_bridge.scene.camera import Camera
from ...export.camera import render_camera, viewport_camera
from ...export.sync import SceneSync
from ...ui import preferences
from .. import framing, live
from .output import Output, render_size


class Recording:
    def __init__(self, context: bpy.types.Context) -> None:
        scene = self._scene = context.scene
        self._layer, self._space = context.view_layer, context.space_data
        region = context.region
        self._region = (
            region if region and region.type == "WINDOW" else live.views(context.area)[-1]
        )
        first, last = scene.frame_start, scene.frame_end
        if scene.use_preview_range:
            first, last = scene.frame_preview_start, scene.frame_preview_end
        self.frames, self.done = range(first, last + 1, scene.frame_step), 0
        self._light = lru_cache(maxsize=1)(framing.light)
        self._failure: Exception | None = None
        self._stack = stack = ExitStack()
        self._output = stack.enter_context(closing(Output(scene, self.frames)))
        stack.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        self._sync = stack.enter_context(closing(SceneSync()))
        self._renderer = stack.enter_context(Renderer())
        # Only handlers are told what an evaluation changed.
        for handlers in (
            bpy.app.handlers.frame_change_post,
            bpy.app.handlers.depsgraph_update_post,
        ):
            handlers.append(self._follow)
            stack.callback(handlers.remove, self._follow)

    def add_frame(self) -> None:
        frame, shading = self.frames[self.done], self._space.shading
        preferences.current()
        self._scene.frame_set(frame)
        if self._failure:
            raise self._failure
        depsgraph = self._layer.depsgraph
        shown, studio_light = self._light(
            self._sync.scene(wait=True),
            shading.use_scene_lights_render,
            shading.use_scene_world_render,
        )
        scene = depsgraph.scene_eval
        _, still = framing.moving_and_still(scene, studio_light, None, self._space, shown)
        still = replace(still, transparent_film=scene.render.film_transparent, ranks_objects=False)
        picture = self._renderer.render(shown, self._camera(depsgraph), still)
        self._output.add(frame, picture.color, is_solid=still.view == "SOLID")
        self.done += 1

    def finish(self) -> str:
        """Returns what was written, for a message."""
        return self._output.finish()

    def close(self) -> None:
        self._failure = None
        self._stack.close()

    def _follow(self, _scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
        if depsgraph == self._layer.depsgraph:
            try:
                self._sync.update(depsgraph, self._space)
            except Exception as error:  # Blender would print it and go on
                self._failure = error

    def _camera(self, depsgraph: bpy.types.Depsgraph) -> Camera:
        """The scene's camera if the view looks through it. Otherwise as wide as the view is."""
        view, space, render = (
            self._region.data or self._space.region_3d,
            self._space,
            depsgraph.scene_eval.render,
        )
        seen = viewport_camera(self._region, view, space, depsgraph)
        through = space.camera if space.use_local_camera else self._scene.camera
        if view.view_perspective == "CAMERA" and through and through.type == "CAMERA":
            camera = render_camera(through.evaluated_get(depsgraph), render)
            return replace(camera, clip_planes=seen.clip_planes)
        width, height = render_size(render)
        left, right, bottom, top = seen.window
        across, up = width * render.pixel_aspect_x, height * render.pixel_aspect_y
        scale = max(right - left, top - bottom) / max(across, up) / 2
        window = -across * scale, across * scale, -up * scale, up * scale
        return replace(seen, window=window, width=width, height=height)
