"""Where a sample is shaded to, whichever pass shades it: see shaders/include/film.glsl."""

from dataclasses import dataclass, replace

import numpy as np

from ..layout import constant, struct
from ..scene.settings import Settings
from ..vulkan.commands import Commands
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Buffer, Closing
from .first_hits import FirstHits
from .view import Record
from .visibility.rasterizer import MAX_FRAME, Rasterizer

_TRANSPARENT, _RESUMES = constant("FILM_TRANSPARENT"), constant("FILM_RESUMES")
_NO_LIMIT = 1 << 31
_COLUMNS = MAX_FRAME // 8  # of workgroups, each with counters of its own


@dataclass(frozen=True)
class Outputs:
    """The buffers of film.glsl that a sample reads and writes."""

    mean: Buffer | None = None
    result: Buffer | None = None
    halves: Buffer | None = None
    depths: Buffer | None = None
    instances: Buffer | None = None
    ink: Buffer | None = None

    @property
    def is_shown(self) -> bool:
        """Whether anything but the next sample will read this one's picture."""
        return self.halves is not None or self.result is not self.mean

    def unshown(self) -> "Outputs":
        return replace(self, result=self.mean, halves=None)

    def without_surfaces(self) -> "Outputs":
        return replace(self, depths=None, instances=None)

    def without_mean(self) -> "Outputs":
        return replace(self, mean=None, result=None if self.result is self.mean else self.result)

    def film(self) -> Record:
        film = np.zeros((), struct("Film"))
        for field, buffer in vars(self).items():
            film[field] = buffer.address if buffer else 0
        return film


class Film(Closing):
    """Carries a sample's pixels from one peel of translucent layers to the next."""

    def __init__(self, device: Device) -> None:
        self._buffers = Scratch(device)
        self._counters: Buffer | None = None
        # Both of these hold once the commands have run.
        self.stats: dict[str, int] = {}
        self.has_more_layers = False

    def begin_peel(
        self,
        commands: Commands,
        hits: FirstHits,
        settings: Settings,
        outputs: Outputs,
        rows: range | None = None,
    ) -> Record:
        """The push constants of a pass that shades. `rows` are those of a peel."""
        if rows is None:
            self.stats = {"fragments": 0, "overflowing": 0, "passes": 0}
        film = outputs.film()
        for field in ("layers", "floors", "spills", "overdraw", "layerCount"):
            film[field] = hits.job.draw[field]
        film["xrayAlpha"] = settings.xray_alpha
        flags = _TRANSPARENT * settings.transparent_film
        if hits.layers:
            width, height = hits.job.size
            size = width * height * struct("Blend").itemsize
            film["blends"] = self._buffers.get("blends", size).address
            self._counters = self._buffers.get("counters", 8 * _COLUMNS)
            film["counters"] = self._counters.address
            commands.fill(self._counters, 0)
            film["mostLayers"] = film["layerCount"]
        else:
            self.close()
        if rows is not None:
            assert isinstance(hits, Rasterizer)
            film["layers"], film["rows"] = hits.peeled.address, rows.start | rows.stop << 16
            further = (settings.max_peels - 1) * settings.layers
            film["mostLayers"] = further if settings.max_peels else _NO_LIMIT
            flags |= _RESUMES
        film["flags"] = flags
        return film

    def end_peel(self, commands: Commands) -> None:
        if self._counters is None:
            return
        host, stats = (
            self._buffers.get("host counters", self._counters.size, "readback"),
            self.stats,
        )
        commands.copy(self._counters, host)

        def count() -> None:
            fragments, overflowing = host.array(np.uint32).reshape(-1, 2).sum(0).tolist()
            stats["passes"] += 1
            stats["fragments"] += fragments
            stats["overflowing"] = max(stats["overflowing"], overflowing)
            self.has_more_layers = overflowing > 0

        commands.when_done(count)

    def close(self) -> None:
        self._counters = None
        self._buffers.close()
