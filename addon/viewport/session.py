"""One region in Rendered mode, from Blender's changes to the pixels on screen."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import bpy
import gpu

from ...native_bridge import devices
from ...native_bridge.errors import MeshletError
from ...native_bridge.geometry.kinds import COUNTERS
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.model import Scene
from .. import last_frame
from ..export import holders
from ..export.probe import Probe
from ..export.sync import SceneSync
from ..failures import describe
from ..ui import preferences
from . import echo, framing, live, markers, suspension, view_transform
from .display import KEEPS_DEPTH, Display
from .listing import Listing, Uids
from .outlines import Highlights
from .painter import Failure, Painter, Picture, Request
from .selection import Selection

_REST_SECONDS = 0.15  # a view is still once its draft has been on screen this long
_HEAVY_INSTANCES = 2_000


class Limits(NamedTuple):
    patience: float  # the most seconds that a redraw waits for its draft
    first_patience: float  # and that the first one waits for a mesh to be built
    draft_ms: float  # a draft that would take longer gets fewer pixels
    heavy_triangles: int  # past these, Blender's pass over the meshes costs more than doing without


def _limits() -> Limits:
    """Where Blender draws on the CPU, a redraw with no new picture only delays the next one."""
    on_cpu = gpu.platform.device_type_get() == "SOFTWARE"
    return Limits(0.5, 1.5, 100.0, 100_000) if on_cpu else Limits(0.2, 0.0, 33.0, 5_000_000)


class ViewportSession:
    """Everything here runs on Blender's main thread. It starts afresh when used after close()."""

    def __init__(self, engine: bpy.types.RenderEngine) -> None:
        self._engine = engine
        self._sync = SceneSync()
        self._painter: Painter | None = None
        self._start()
        holders.add(self)

    def _start(self) -> None:
        self.display = Display()
        self._light = lru_cache(maxsize=1)(framing.light)  # a new Scene would restart the picture
        self._is_heavy = True  # until a picture says not, lest Blender's pass delay the first
        self.status = ""
        self._export_inputs: object = None
        self._scene: Scene | None = None
        self._probed: tuple[Scene | None, Probe] | None = None
        self._request: Request | None = None
        self._frozen_camera: Camera | None = None
        self._listing: Listing | None = None
        self._members: list[Uids] | None = None
        self._selection: Selection | None = None
        self._hovered = 0
        self._shown_at = 0.0
        self._export_error = self._error = ""

    def _stop_painter(self) -> None:
        painter, self._painter = self._painter, None
        if painter is not None:
            painter.close()

    def close(self) -> None:
        self._stop_painter()
        self._sync.close()
        self._start()
        for region, session in list(live.sessions.items()):
            if session is self:
                del live.sessions[region]

    def keep_geometry(self) -> object:
        """While the result is held, another session need not build this one's meshes."""
        return self._sync.rows().parts

    def listing(self, depsgraph: bpy.types.Depsgraph) -> Listing:
        if self._listing is not None and self._listing.graph != depsgraph.as_pointer():
            self._listing = self._members = None
        if self._listing is None:
            drawn = None if self._export_error else self._sync.rows().uids
            self._listing, self._selection = Listing(depsgraph, drawn, self._members), None
            self._members = self._listing.members
        return self._listing

    @property
    def stands_in(self) -> bool:
        """Whether Blender's own drawing of the meshes would be slow, or unlike the picture."""
        is_frozen = self._request and self._request.still.frozen_camera
        return self._is_heavy or self.differs_from_blender or bool(is_frozen)

    @property
    def differs_from_blender(self) -> bool:
        """Whether the picture has a section, or surfaces that Blender does not have."""
        request = self._request
        return bool(request and (request.camera.clip_planes or self._sync.has_scans))

    def probe(self) -> Probe:
        """Of the scene as it is now, with as much of each linked file as the picture has."""
        self._fetch_scene()
        if self._export_error:
            raise MeshletError(self._export_error)
        if self._probed is None or self._probed[0] is not self._scene:
            self._probed = self._scene, Probe(self._sync)
        return self._probed[1]

    @property
    def is_current(self) -> bool:
        """Whether the picture is of the present view and scene, be it only a draft."""
        picture = self.display.picture
        return picture is not None and picture.request is self._request

    @property
    def is_idle(self) -> bool:
        painter = self._painter
        painting = painter is not None and (painter.is_busy or painter.has_answer)
        return not (painting or (self._sync.pending and not self._export_error))

    @property
    def _has_nothing_yet(self) -> bool:
        is_empty = self._scene is not None and not len(self._scene.instances)
        return is_empty and self._request is None and bool(self._sync.pending)

    def update(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        if suspension.is_picking() or echo.is_echo(depsgraph):
            return
        suspension.resume()  # or the export would take the objects for hidden
        self._export_inputs, self._export_error = framing.export_inputs(context), ""
        self._listing = self._selection = None
        if depsgraph.id_type_updated("SCENE") or depsgraph.id_type_updated("COLLECTION"):
            self._members = None
        with self._exporting():
            preferences.current()
            self._sync.update(depsgraph, context.space_data)
        if self in live.sessions.values():  # or else the first redraw is under way
            view_transform.follow(depsgraph)
            self._engine.tag_redraw()  # Blender does not, for a change that only a script announced

    def draw(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        is_first = self not in live.sessions.values()
        live.sessions[context.region.as_pointer()] = self
        self.display.region_size = context.region.width, context.region.height
        if framing.export_inputs(context) != self._export_inputs:
            self.update(context, depsgraph)
        self._fetch_scene()
        deadline = time.monotonic() + is_first * _limits().first_patience
        while self._has_nothing_yet and time.monotonic() < deadline:
            time.sleep(0.005)
            self._fetch_scene()
        try:
            self._ask(context, depsgraph)
        except MeshletError as error:
            self._drop_picture(describe(error))
        answer = self._painter.take() if self._painter else None
        started = time.perf_counter()
        shown = self.display.picture
        if answer is not None:
            self._accept(answer)
        # Grease Pencil is drawn against this depth, before the overlays clear it.
        beneath_strokes = suspension.skipped_meshes() and bool(bpy.data.grease_pencils)
        self.display.draw(context.region_data.window_matrix, KEEPS_DEPTH or beneath_strokes)
        # Other outlines on the same picture are no new frame.
        if isinstance(answer, Picture) and not (
            shown and shown.preview.stats is answer.preview.stats
        ):
            self._publish(answer, time.perf_counter() - started)
        self._show_status()
        live.watch()

    def draw_overlays(self, context: bpy.types.Context) -> None:
        """After Blender's own. Makes up for the meshes that it was kept from drawing."""
        overlay = context.space_data.overlay
        if self.display.picture is None or not overlay.show_overlays:
            return
        if not suspension.skipped_meshes():
            self.display.draw_outlines()
            return
        view, selection = context.region_data, self._selected(context)
        if KEEPS_DEPTH:
            self.display.draw_outlines()
        else:
            if self.display.picture.samples or selection.any_in_front:
                # Along an axis, an orthographic view has its grid behind all, and with no depth.
                has_backdrop = view.is_orthographic_side_view and not view.is_perspective
                has_backdrop &= not selection.any_in_front  # which has no depth either
                self.display.erase_hidden_overlays(
                    view.window_matrix, has_backdrop, selection.any_in_front
                )
                self.display.draw_outlines()
            else:
                self.display.erase_and_outline(view.window_matrix)
            if overlay.show_cursor:
                markers.draw_cursor(context)
            if overlay.show_annotation:
                markers.draw_annotations(context)
        if overlay.show_object_origins:
            markers.draw_origins(context, selection)

    def hover(self, at: tuple[int, int] | None) -> None:
        uid = self.display.uid_at(*at) if at and self.is_current else 0
        if uid != self._hovered:
            self._hovered = uid
            self._engine.tag_redraw()

    def poll(self) -> bool:
        """Asks for a redraw if a thread has something new. Returns whether one still may."""
        shown, before = self._scene, self._status_now()
        if self._sync.pending:
            self._fetch_scene()
        if self._painter and self._request and self.is_current:
            # Counted from here, since the redraw itself may take longer than the rest.
            self._shown_at = self._shown_at or time.monotonic()
            if time.monotonic() > self._shown_at + _REST_SECONDS:
                self._painter.refine(self._request)
        idle = self.is_idle
        answered = self._painter is not None and self._painter.has_answer
        if answered or self._scene is not shown or before != self._status_now():
            self._engine.tag_redraw()
        return not idle and not answered

    @contextmanager
    def _exporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._export_error, self._scene = describe(error), None

    def _fetch_scene(self) -> None:
        if not self._export_error:
            with self._exporting():
                self._scene = self._sync.scene(wait=False)

    def _ask(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        scene, shading = depsgraph.scene_eval, context.space_data.shading
        view = framing.frame_region(context, depsgraph)
        if self._scene is None or view is None:
            self._drop_picture(self._export_error)
            return
        if self._has_nothing_yet:
            return  # a picture of nothing would only delay the first one of something
        camera, self.display.place = view
        frozen = scene.meshlet.freeze_culling
        self._frozen_camera = (self._frozen_camera or camera) if frozen else None
        lit, studio_light = self._light(
            self._scene, shading.use_scene_lights_render, shading.use_scene_world_render
        )
        moving, still = framing.moving_and_still(
            scene, studio_light, self._frozen_camera, context.space_data, lit
        )
        request, limits = Request(lit, self._sync.owner_uids, camera, moving, still), _limits()
        self._painter = self._painter or Painter(limits.draft_ms)
        if self._request is not None and request.repeats(self._request):
            self._painter.highlight(self._highlights(context, camera), limits.patience)
        else:
            self._request, self._hovered, self._shown_at = request, 0, 0.0
            self._painter.ask(request, self._highlights(context, camera), limits.patience)

    def _selected(self, context: bpy.types.Context) -> Selection:
        left_out = self.listing(context.view_layer.depsgraph).left_out
        self._selection = self._selection or Selection(context.view_layer, left_out)
        return self._selection

    def _highlights(self, context: bpy.types.Context, camera: Camera) -> Highlights:
        overlay, preferences = context.space_data.overlay, context.preferences
        if not overlay.show_overlays:
            return Highlights()
        is_ours = suspension.skipped_meshes() and overlay.show_outline_selected
        width = preferences.themes[0].view_3d.outline_width * preferences.system.pixel_size
        return Highlights(
            self._selected(context).uids if is_ours else (),
            context.active_object.session_uid if is_ours and context.active_object else 0,
            self._hovered if context.mode == "OBJECT" else 0,
            width * camera.in_frame[0].width / context.region.width,
        )

    def _drop_picture(self, reason: str) -> None:
        self._stop_painter()
        self._request, self._error = None, reason
        self.display.show(None)

    def _accept(self, answer: Picture | Failure) -> None:
        if isinstance(answer, Failure):
            self._error = describe(answer.error)
            if not self.is_current:  # a draft of this very view is better than nothing
                self.display.show(None)
            return
        self._error = ""
        self.display.show(answer)
        stats = answer.preview.stats
        primitives = sum(stats[key]["total"] for key in COUNTERS)
        if primitives > _limits().heavy_triangles or stats["instances"]["total"] > _HEAVY_INSTANCES:
            self._is_heavy = True
        elif answer.request is self._request and not self._sync.pending:
            self._is_heavy = False

    def _publish(self, picture: Picture, display_seconds: float) -> None:
        stats = picture.preview.stats
        stats["meshes_built"], stats["ms"]["export"] = self._sync.take_stats()
        stats["ms"]["display"] = display_seconds * 1e3
        last_frame.publish(stats, self._sync.problems, picture.costliest)

    def _status_now(self) -> str:
        if self._error:
            return f"Meshlet Renderer: {self._error}"
        pending, picture = self._sync.pending, self.display.picture
        notes = [f"Building {pending:,} {'mesh' if pending == 1 else 'meshes'}"] if pending else []
        if pending and (percent := int(100 * self._sync.progress)):
            notes[0] += f", {percent}%"
        if self._request is None:
            return "".join(notes)
        settings = self._request.still
        if waiting := devices.waiting_for():
            notes.append(waiting)
        elif picture is None:
            notes.append("Starting")
        elif self.is_current and 0 < picture.samples < settings.samples:
            notes.append(f"Sample {picture.samples}/{settings.samples}")
        elif not (self.is_current and picture.samples):
            notes.append("Draft")
        if settings.frozen_camera is not None:
            notes.append("Culling frozen")
        if settings.studio_light:
            notes.append("Studio light")
        if problems := self._sync.problems:
            notes.append(problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else ""))
        return " | ".join(notes)

    def _show_status(self) -> None:
        self.status = self._status_now()
        self._engine.update_stats("", self.status)
