"""Renders on a thread of its own, so that no frame holds up the interface. No bpy here."""

import threading
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...native_bridge.errors import CancelledError
from ...native_bridge.renderer import Renderer
from ...native_bridge.results import Preview
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.model import Scene
from ...native_bridge.scene.settings import Settings
from ..last_frame import Costs
from .draft_size import DraftSize
from .outlines import Highlights, OutlineTable

_COSTLIEST = 10
_SHOW_SECONDS = 0.3  # between two pictures of a still view, since each costs Blender a redraw


@dataclass(frozen=True, eq=False)
class Request:
    scene: Scene
    owner_uids: NDArray[np.uint32]  # Blender's session_uid for each of the scene's objects
    camera: Camera
    moving: Settings  # for the draft, which comes first
    still: Settings

    def repeats(self, other: "Request") -> bool:
        return (
            self.scene is other.scene
            and (self.moving, self.still) == (other.moving, other.still)
            and _equal(self.camera, other.camera)
        )


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, Camera) and isinstance(other, Camera):
        one, other = tuple(vars(one).values()), tuple(vars(other).values())
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_equal, one, other))
    return bool(np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other)


class Picture(NamedTuple):
    request: Request
    preview: Preview
    samples: int  # 0 for the draft
    highlights: Highlights
    costliest: Costs | None = None


class Failure(NamedTuple):
    request: Request
    error: Exception


class Painter:
    """Answers the newest request with a draft and, if told to, with better pictures after it.

    A draft is always finished, or a moving view would never show anything.
    """

    def __init__(self, draft_ms: float) -> None:
        """Drafts get coarser where they would take longer than `draft_ms`."""
        self._changed = threading.Condition()
        self._next: Request | None = None
        self._still: Request | None = None
        self._highlights = Highlights()
        self._last: Picture | None = None  # what the renderer holds, while it can go on from it
        self._answer: Picture | Failure | None = None
        self._working = self._closing = False
        self._draft_seconds = self._posted_at = 0.0
        self._size, self._outlines = DraftSize(draft_ms), OutlineTable()
        self._thread = threading.Thread(target=self._run, name="Meshlet viewport", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        with self._changed:
            return self._working or self._lacks_samples() or self._has_work()

    @property
    def has_answer(self) -> bool:
        return self._answer is not None

    def ask(self, request: Request, highlights: Highlights, patience: float) -> None:
        """Waits for the draft, so that it shows in the same redraw as the grid round it.

        Where drafts take longer than `patience` seconds, an earlier one ends the wait too.
        """

        def is_answered() -> bool:
            answer, is_slow = self._answer, self._draft_seconds > patience
            return answer is not None and (answer.request is request or is_slow)

        with self._changed:
            self._next, self._highlights = request, highlights
            self._changed.notify_all()
            self._changed.wait_for(is_answered, patience)

    def highlight(self, highlights: Highlights, patience: float) -> None:
        """Outlines other objects in the same picture. Waits for it, unless a sample is ahead."""
        with self._changed:
            if highlights != self._highlights:
                self._highlights = highlights
                self._changed.notify_all()
                if self._last is not None and not self._working:
                    self._changed.wait_for(lambda: self.has_answer, patience)

    def refine(self, request: Request) -> None:
        """Goes on from the draft, now that the view is still."""
        with self._changed:
            self._still = request
            self._changed.notify_all()

    def take(self) -> Picture | Failure | None:
        with self._changed:
            answer, self._answer = self._answer, None
        return answer

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._last = self._answer = None

    def _is_outdated(self) -> bool:
        return self._closing or self._next is not None

    def _lacks_samples(self) -> bool:
        if (last := self._last) is None:
            return False
        return last.preview.is_sharpening or last.samples < last.request.still.samples

    def _has_work(self) -> bool:
        if (last := self._last) is None or self._is_outdated():
            return self._is_outdated()
        is_due = self._still is last.request and self._lacks_samples()
        return is_due or last.preview.is_sharpening or last.highlights != self._highlights

    def _run(self) -> None:
        with Renderer() as renderer:
            while not self._closing:
                self._step(renderer)

    def _step(self, renderer: Renderer) -> None:
        with self._changed:
            self._changed.wait_for(self._has_work)
            request, self._next, highlights = self._next, None, self._highlights
            last, self._last, self._working = self._last, None, True
        picture, answer = None, None
        try:
            if request is not None and not self._closing:
                answer = picture = self._draft(renderer, request, highlights)
            elif last is not None and not self._closing:
                request = last.request
                picture = self._go_on(renderer, last, highlights)
                answer = picture if self._is_worth_showing(last, picture) else None
                if answer and picture.samples > last.samples:
                    answer = picture._replace(costliest=renderer.costliest(_COSTLIEST))
        except CancelledError:
            pass
        except Exception as error:
            assert request is not None
            self._finish_step(None, Failure(request, error))
            return
        self._finish_step(picture, answer)

    def _finish_step(self, picture: Picture | None, answer: Picture | Failure | None) -> None:
        with self._changed:
            self._last, self._working = picture, False
            if answer is not None:
                self._answer, self._posted_at = answer, time.monotonic()
            self._changed.notify_all()

    def _is_worth_showing(self, last: Picture, picture: Picture) -> bool:
        is_finished = picture.samples in (0, picture.request.still.samples)
        is_time = time.monotonic() > self._posted_at + _SHOW_SECONDS
        return is_finished or is_time or picture.highlights != last.highlights

    def _draft(self, renderer: Renderer, request: Request, highlights: Highlights) -> Picture:
        started, divisor = time.monotonic(), self._size.divisor
        preview = renderer.refine(
            request.scene,
            request.camera.coarser(divisor),
            request.moving,
            sample=0,
            with_instances=True,
            progress=lambda _: not self._closing,
            outlines=self._outlines.of(request.owner_uids, highlights, divisor),
        )
        self._draft_seconds = time.monotonic() - started
        self._size.learn(preview.stats["ms"], has_levels=preview.stats["meshlets"]["lod"] > 0)
        return Picture(request, preview, 0, highlights)

    def _go_on(self, renderer: Renderer, last: Picture, highlights: Highlights) -> Picture:
        """Draws other outlines if they are wanted, or more pages of geometry, or adds a sample."""
        request = last.request
        if highlights != last.highlights:
            divisor = request.camera.width / last.preview.packed.depths.shape[1]
            outlines = self._outlines.of(request.owner_uids, highlights, divisor)
            if outlined := renderer.outline(last.preview, outlines):
                return Picture(request, outlined, last.samples, highlights)
            return self._draft(renderer, request, highlights)
        if last.preview.is_sharpening and not last.samples:
            return self._draft(renderer, request, highlights)
        sample = 0 if last.preview.is_sharpening else last.samples
        preview = renderer.refine(
            request.scene,
            request.camera,
            request.still,
            sample=sample,
            with_instances=True,
            progress=lambda _: not self._is_outdated(),
            outlines=self._outlines.of(request.owner_uids, highlights, 1.0),
        )
        return Picture(request, preview, sample + 1, highlights)
