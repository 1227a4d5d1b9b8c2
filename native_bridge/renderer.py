"""Scenes in, pictures out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from . import devices, tiling
from .errors import CancelledError, DeviceLostError, MeshletError, OutOfMemoryError
from .geometry.model import GEOMETRY_SHARE
from .passes import denoising, jitter
from .passes.camera import depth_of_field
from .passes.film import Outputs
from .passes.frame import Frame
from .passes.post.compositor import empty_passes
from .passes.post.screen import Outlines
from .passes.solid import shading as solid_shading
from .passes.texture_survey import fit_textures
from .passes.visibility.rasterizer import MAX_FRAME
from .results import Preview, RenderResult, Stats
from .scene.camera import Camera
from .scene.model import Scene
from .scene.settings import Settings
from .vulkan.commands import Tick
from .vulkan.memory import Closing

Progress = Callable[[float], bool]  # takes the share done, and returns False to cancel
# Takes a tile and its picture. The colour views the renderer's memory, and lasts only for the call.
Deliver = Callable[[tiling.Tile, RenderResult], None]
Announce = Callable[[tiling.Tile], None]  # runs while the device is busy with that tile


class Renderer(Closing):
    """Keeps a scene and its visibility on the shared device. For one thread at a time.

    After an error it holds nothing, and the next call starts afresh.
    """

    _geometry_share: float
    _tile_pixels: int
    _layers: int

    def __init__(self) -> None:
        self._frame: Frame | None = None
        self._forget_shortage()
        self._budget = 0  # the device's, when the frame was made
        self._accumulated: tuple[int, int, int] | None = None  # width, height and samples

    def render(
        self, scene: Scene, camera: Camera, settings: Settings, progress: Progress | None = None
    ) -> RenderResult:
        """Every sample of a frame, in arrays of its own."""
        tiling.check_size(camera.width, camera.height)
        passes = empty_passes(camera, settings)
        color = np.empty((camera.height, camera.width, 4), np.float32)

        def keep(tile: tiling.Tile, part: RenderResult) -> None:
            color[tile.region] = part.color
            for name, values in passes.items():
                values[tile.region] = part.passes[name]

        return RenderResult(
            color, passes, self.render_tiles(scene, camera, settings, keep, progress)
        )

    def render_tiles(
        self,
        scene: Scene,
        camera: Camera,
        settings: Settings,
        deliver: Deliver,
        progress: Progress | None = None,
        announce: Announce = lambda tile: None,
    ) -> Stats:
        """Every sample of a frame, in one tile unless it is large or memory is short.

        If memory runs out on the way, or the device proves slow or is reset, all of it is
        delivered again in smaller tiles.
        """
        tiling.check_size(camera.width, camera.height)
        limit = devices.shared().profile.tile_pixels
        whole = min(camera.width * camera.height, limit)
        self._follow_budget()
        draw = partial(self._render_tiles, scene, camera, settings, deliver, progress, announce)
        while True:
            try:
                max_pixels = min(self._tile_pixels or whole, whole)
                if stats := self._despite_resets(partial(draw, max_pixels)):
                    return stats
            except OutOfMemoryError:
                if max_pixels > tiling.MIN_TILE_PIXELS:
                    self._tile_pixels = max_pixels // 2
                elif self._geometry_share:  # textures or the trees for rays need its room
                    self._geometry_share, self._tile_pixels = _smaller(self._geometry_share), 0
                else:
                    self._forget_shortage()
                    raise

    def refine(
        self,
        scene: Scene,
        camera: Camera,
        settings: Settings,
        sample: int,
        with_instances: bool = False,
        progress: Progress | None = None,
        outlines: Outlines | None = None,
    ) -> Preview:
        """Adds one sample to the picture. Sample 0 starts it, and alone writes depth."""
        tiling.check_size(camera.width, camera.height, MAX_FRAME)
        self._follow_budget()
        while True:
            if 0 < self._layers < settings.layers:
                settings = replace(settings, layers=self._layers)
            try:
                arguments = scene, camera, settings, sample, with_instances, progress, outlines
                return self._despite_resets(partial(self._refine, *arguments))
            except OutOfMemoryError:
                if settings.layers > 1:  # peeling makes up for it
                    self._layers = settings.layers // 2
                elif self._geometry_share:
                    self._geometry_share = _smaller(self._geometry_share)
                else:
                    self._forget_shortage()
                    raise

    def outline(self, last: Preview, outlines: Outlines | None) -> Preview | None:
        """The last call's picture with other outlines. None if the device has closed since."""
        if self._frame is None or not self._frame.device.usable:
            return None
        with self._use() as frame:
            while True:
                with frame.device.stream(timed=False) as commands:
                    packed = frame.screen.record(
                        commands, frame.raster.job, outlines, last.packed.colors
                    )
                frame.device.finish()
                if frame.screen.buried.is_complete:
                    return replace(last, packed=packed)

    def costliest(self, count: int) -> list[tuple[str, int]]:
        """The objects with the most triangles left after culling, in the last frame.

        Empty unless that frame's settings had `ranks_objects`.
        """
        if self._frame is None or not self._frame.device.usable:
            return []
        with self._use() as frame:
            costs = frame.raster.owner_costs()
            names = frame.scene.scene.objects.names
        by_name: dict[str, int] = {}
        for owner in np.argsort(costs, kind="stable")[::-1][: 16 * count]:
            by_name[names[owner]] = by_name.get(names[owner], 0) + int(costs[owner])
        ranked = sorted(by_name.items(), key=lambda item: -item[1])
        return [item for item in ranked[:count] if item[1]]

    def close(self) -> None:
        frame, self._frame, self._accumulated = self._frame, None, None
        if frame is not None:
            with frame.device.lock:
                frame.close()
                with suppress(MeshletError):  # it may be closing because the device failed
                    frame.device.finish()

    def _despite_resets[T](self, draw: Callable[[], T]) -> T:
        """Draws on a new device if the driver resets this one, as Windows does to a slow frame."""
        while True:
            device = devices.shared()
            try:
                result = draw()
            except DeviceLostError:
                if not device.pace.retries_after_reset():
                    raise
            else:
                device.pace.finished_picture()
                return result

    def _forget_shortage(self) -> None:
        """What a shortage of memory forces is kept, since each attempt uploads the scene again."""
        self._geometry_share = GEOMETRY_SHARE
        self._tile_pixels = self._layers = 0  # the most that fit; 0 is no limit

    def _follow_budget(self) -> None:
        """Starts afresh if other programs have taken memory that we hold, or left us much more."""
        if self._frame is None or not self._frame.device.usable:
            return
        memory = self._frame.device.memory
        is_squeezed = memory.budget < min(memory.held, 0.9 * self._budget)
        is_sparing = self._tile_pixels or self._layers or self._geometry_share < GEOMETRY_SHARE
        if is_squeezed or (is_sparing and memory.budget > 1.5 * self._budget):
            self.close()
            self._forget_shortage()

    @contextmanager
    def _use(self) -> Iterator[Frame]:
        """Holds the device, which other renderers may use between two of these."""
        while True:
            device = devices.shared()
            if self._frame is not None and self._frame.device is not device:
                self.close()
                self._forget_shortage()
            with device.lock:
                if not device.usable:  # another thread closed it just now
                    continue
                try:
                    if self._frame is None:
                        self._budget = device.memory.budget
                        self._frame = Frame(device, self._geometry_share)
                    yield self._frame
                except CancelledError:
                    raise
                except BaseException:
                    self.close()
                    raise
                return

    def _refine(
        self,
        scene: Scene,
        camera: Camera,
        settings: Settings,
        sample: int,
        with_instances: bool,
        progress: Progress | None,
        outlines: Outlines | None,
    ) -> Preview:
        shape = camera.height, camera.width
        with self._use() as frame:
            pages, cuts = frame.scene.pages, frame.scene.pages.placed
            pages.follow(scene, camera, settings, _ticker(progress, 0.0))
            if self._accumulated != (*shape, sample) or pages.placed is not cuts:
                sample = 0
            self._accumulated = None
            if sample == 0 and not settings.is_draft:
                fit_textures(frame, scene, camera, settings, _ticker(progress, 0.0), exactly=False)
            outputs = frame.screen.outputs(camera, settings, sample, with_instances)
            while True:
                with frame.device.stream(tick=_ticker(progress, 0.0)) as commands:
                    frame.record(commands, scene, camera, settings, sample, outputs)
                    packed = frame.screen.record(commands, frame.raster.job, outlines)
                if stats := frame.finish():
                    self._accumulated = (*shape, sample + 1) if outputs.mean else None
                    frame.scene.materials.textures.release_pixels()
                    preview = Preview(packed, stats, pages.is_sharpening)
                    if frame.screen.buried.is_complete:
                        return preview
                    return self.outline(preview, outlines) or preview

    def _render_tiles(
        self,
        scene: Scene,
        camera: Camera,
        settings: Settings,
        deliver: Deliver,
        progress: Progress | None,
        announce: Announce,
        max_pixels: int,
    ) -> Stats | None:
        """None if the device turns out to need smaller tiles."""
        self._accumulated = None
        pace = devices.shared().pace
        share = pace.shares["pixels"]
        max_pixels = min(max(int(max_pixels * share), tiling.MIN_TILE_PIXELS), max_pixels)
        margin = depth_of_field.margin(camera, settings) + denoising.margin(settings)
        margin += solid_shading.margin(camera, settings) + jitter.margin(settings)
        tile_stats: list[Stats] = []
        with self._use() as frame:
            fit_textures(frame, scene, camera, settings, _ticker(progress, 0.0), exactly=True)
            shortfall = partial(frame.scene.pages.shortfall_in, scene, settings)
            if camera.panorama:  # every tile of it takes the same pages
                tiles = tiling.cut(camera.width, camera.height, max_pixels, margin)
            else:
                tiles = tiling.cut_for_pages(camera, max_pixels, margin, shortfall)
        for index, tile in enumerate(tiles):
            part, kept = tiling.view_of(tile, camera, margin)
            pixels = part.width * part.height
            for sample in range(settings.samples):
                tick = _ticker(progress, (index + sample / settings.samples) / len(tiles))
                shown = scene.at_sample(sample)
                part = tiling.view_of(tile, camera.at_sample(sample), margin)[0]
                with self._use() as frame:
                    frame.scene.pages.wait_for(shown, part, settings, tick)
                    mean = frame.buffers.get("mean", 16 * pixels) if settings.samples > 1 else None
                    last = sample == settings.samples - 1
                    result = frame.buffers.get("result", 16 * pixels, "readback")
                    outputs = Outputs(mean, result if last else mean)
                    with frame.device.stream(timed=last, tick=tick) as commands:
                        frame.record(commands, shown, part, settings, sample, outputs)
                    if pace.shares["pixels"] < share and max_pixels > tiling.MIN_TILE_PIXELS:
                        return None
                    if sample == 0:
                        announce(tile)
                    if last and (stats := frame.finish()):
                        color = result.array(np.float32, 4 * pixels).reshape(part.height, -1, 4)
                        passes = {
                            name: frame.passes.read(name, part)[kept.region]
                            for name in settings.passes
                        }
                        deliver(tile, RenderResult(color[kept.region], passes, stats))
                        tile_stats.append(stats)
        frame.scene.materials.textures.release_pixels()
        return _combined(tile_stats)


def _smaller(geometry_share: float) -> float:
    return geometry_share / 2 if geometry_share == GEOMETRY_SHARE else 0.0


def _ticker(progress: Progress | None, done: float) -> Tick:
    def tick() -> None:
        if progress is not None and not progress(done):
            raise CancelledError("The render was cancelled.")

    return tick


def _combined(tiles: list[Stats]) -> Stats:
    """The counts of the tile that drew most, since tiles share meshlets, and the times of all."""
    names = dict.fromkeys(name for tile in tiles for name in tile["ms"])
    ms = {name: sum(tile["ms"].get(name, 0.0) for tile in tiles) for name in names}
    worst = {name: max(tile[name] for tile in tiles) for name in ("streamed_bytes", "page_error")}
    busiest = max(tiles, key=lambda tile: tile["meshlets"]["drawn"])
    return busiest | worst | {"ms": ms, "tiles": len(tiles)}
