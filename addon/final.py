"""Final renders: F12, animation and the command line."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import bpy

from ..native_bridge import devices
from ..native_bridge.errors import CancelledError, MeshletError
from ..native_bridge.results import Stats
from ..native_bridge.scene.camera import Camera
from ..native_bridge.scene.model import Scene
from ..native_bridge.scene.settings import Mist, Settings
from . import interrupts, last_frame
from .cryptomatte import with_matte_ids
from .export import holders
from .export.shot import export_shot
from .export.sync import SceneSync
from .failures import describe
from .result_writer import ResultWriter
from .ui import preferences
from .ui.render_passes import enabled_aovs, enabled_mattes, enabled_passes
from .ui.settings import read_settings

if TYPE_CHECKING:
    from ..native_bridge.renderer import Renderer

_COSTLIEST = 10
_SPARE_MATTE_SLOTS = 4  # so that an ID which the first samples miss can still earn its rank


class FinalRender:
    """Lives as long as Blender's engine: for one frame, or with persistent data for many."""

    def __init__(self) -> None:
        self._sync = SceneSync()
        self._renderer: Renderer | None = None
        self._held: dict[str, object] = {}  # each view layer's meshes, while another renders
        self._reported: set[str] = set()
        self._built, self._export_ms = 0, 0.0  # for all of this frame's view layers so far
        self._lock = threading.RLock()
        self._closing = False
        holders.add(self)

    def close(self) -> None:
        self._closing = True  # stops a render on another thread, which holds the lock
        with self._lock:
            renderer, self._renderer = self._renderer, None
            self._held.clear()
            self._sync.close()
            self._closing = False
            if renderer:
                renderer.close()

    def finish_frame(self) -> None:
        self._built, self._export_ms = 0, 0.0

    def render(self, engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph) -> None:
        """One view layer of one frame. A failure is reported to Blender, which stops the job."""
        with self._lock:
            try:
                self._render(engine, depsgraph)
            except CancelledError as error:
                if not engine.test_break():  # Blender does not know, and would save the frame
                    _fail(engine, error)
            except Exception as error:
                self.close()
                _fail(engine, error)

    def _render(self, engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph) -> None:
        from ..native_bridge.passes.post import open_image_denoise

        layer = depsgraph.view_layer_eval.name
        settings = _settings(depsgraph)
        preferences.current()
        if self._renderer is None:
            from ..native_bridge.renderer import Renderer

            self._renderer = Renderer()
        scene, cameras, settings = export_shot(
            engine, depsgraph, self._sync, settings, self._progress(engine, "Exporting")
        )
        if lost := self._sync.lost_files():  # a farm must not take the frame for done
            more = f", and {len(lost) - 1:,} more" if lost[1:] else ""
            raise MeshletError(f"{lost[0]}{more}")
        scene = with_matte_ids(scene, self._sync, depsgraph, engine.get_result())
        self._held[layer] = self._sync.rows().parts
        for problem in self._sync.problems:
            if problem not in self._reported and not engine.is_preview:
                engine.report({"WARNING"}, problem)
        self._reported = set(self._sync.problems)
        built, export_ms = self._sync.take_stats()
        self._built += built
        self._export_ms += export_ms

        for view, camera in cameras.items():
            engine.active_view_set(view)
            writer = ResultWriter(engine, depsgraph.view_layer_eval, view)
            stats = _draw(
                self._renderer, scene, camera, settings, writer, self._progress(engine, "Rendering")
            )
            stats["meshes_built"], stats["ms"]["export"] = self._built, self._export_ms
            costliest = self._renderer.costliest(_COSTLIEST)
            number = depsgraph.scene_eval.frame_current
            for warning in (*last_frame.shortages(stats), *open_image_denoise.take_warnings()):
                engine.report({"WARNING"}, warning)
            if not _is_blenders_own(depsgraph):
                last_frame.publish(stats, self._sync.problems, costliest, number)

    def _progress(self, engine: bpy.types.RenderEngine, step: str) -> Callable[[float], bool]:
        engine = weakref.proxy(engine)  # the renderer keeps this function, and the engine keeps us
        engine.update_stats("", shown := step)

        def report(fraction: float) -> bool:
            nonlocal shown
            if (status := devices.waiting_for() or step) != shown:
                engine.update_stats("", shown := status)
            engine.update_progress(fraction)
            return not (self._closing or interrupts.pending() or engine.test_break())

        return report


def _draw(
    renderer: "Renderer",
    scene: Scene,
    camera: Camera,
    settings: Settings,
    writer: ResultWriter,
    progress: Callable[[float], bool],
) -> Stats:
    from ..native_bridge.shadow_catchers import has_catchers, render_with_catchers
    from ..native_bridge.tiling import Tile

    if not has_catchers(scene, settings):
        return renderer.render_tiles(
            scene, camera, settings, writer.write, progress, writer.make_room
        )
    frame = render_with_catchers(renderer, scene, camera, settings, progress)
    writer.write(Tile(0, 0, camera.width, camera.height), frame)
    return frame.stats


def _is_blenders_own(depsgraph: bpy.types.Depsgraph) -> bool:
    """Freestyle's lines and previews come as scenes of their own, which are not in the file."""
    return depsgraph.scene not in bpy.data.scenes.values()


def _settings(depsgraph: bpy.types.Depsgraph) -> Settings:
    scene, layer = depsgraph.scene_eval, depsgraph.view_layer_eval
    passes = enabled_passes(layer) + enabled_mattes(layer)
    if aovs := enabled_aovs(layer):
        passes += ("AOVS",)
    settings = replace(read_settings(scene, viewport=False), passes=passes, aovs=aovs)
    settings = replace(settings, matte_slots=layer.pass_cryptomatte_depth + _SPARE_MATTE_SLOTS)
    settings = replace(settings, alpha_threshold=layer.pass_alpha_threshold)
    if _is_blenders_own(depsgraph):
        settings = replace(settings, view="SHADED", xray_alpha=1.0, lod_error=0.0, min_size=0.0)
    if world := layer.world_override or scene.world:
        mist = world.mist_settings
        settings = replace(settings, mist=Mist(mist.start, mist.depth, mist.falloff))
    return replace(settings, samples=layer.samples or settings.samples, ranks_objects=True)


def _fail(engine: bpy.types.RenderEngine, error: Exception) -> None:
    message = describe(error)
    engine.error_set(message)
    engine.report({"ERROR"}, f"Meshlet Renderer: {message}")
