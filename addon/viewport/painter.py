"""Renders on a thread of its own, so that no frame holds up the interface. No bpy here."""

import threading
import time
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...native_bridge import devices
from ...native_bridge.errors import CancelledError
from ...native_bridge.renderer import Renderer
from ...native_bridge.results import Stats
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.model import Scene
from ...native_bridge.scene.settings import Settings
from ..last_frame import Costs

_COSTLIEST = 10
_SHOW_SECONDS = 0.3  # between two pictures of a still view, since each costs Blender a redraw


@dataclass(frozen=True, eq=False)
class Request:
    scene: Scene
    owner_uids: NDArray[np.uint32]  # Blender's session_uid for each of the scene's objects
    camera: Camera
    moving: Settings  # for the draft, which comes first
    still: Settings
    hurried: bool  # the draft goes without shadows

    def repeats(self, other: "Request") -> bool:
        return (
            self.scene is other.scene
            and (self.moving, self.still) == (other.moving, other.still)
            and _equal(astuple(self.camera), astuple(other.camera))
        )


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_equal, one, other))
    return bool(np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other)


class Surface(NamedTuple):
    """What is nearest at each pixel's centre, as in Preview."""

    depth: NDArray[np.float32]
    instances: NDArray[np.uint32]


class Picture(NamedTuple):
    request: Request
    color: NDArray[np.float16]
    surface: Surface
    samples: int  # 0 for the draft
    stats: Stats
    costliest: Costs | None


class Failure(NamedTuple):
    request: Request
    error: Exception


class Painter:
    """Answers the newest request with a draft and, if told to, with better pictures after it.

    A draft is always finished, or a moving view would never show anything.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._next: Request | None = None
        self._still: Request | None = None
        self._answer: Picture | Failure | None = None
        self._working = self._closing = False
        self._draft_seconds = 0.0
        self._thread = threading.Thread(target=self._run, name="Meshlet viewport", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        with self._changed:
            return self._working or self._next is not None

    @property
    def has_answer(self) -> bool:
        return self._answer is not None

    def ask(self, request: Request, patience: float) -> None:
        """Waits for the draft, so that it shows in the same redraw as the grid round it.

        Where drafts take longer than `patience` seconds, an earlier one ends the wait too.
        """

        def is_answered() -> bool:
            answer, is_slow = self._answer, self._draft_seconds > patience
            return answer is not None and (answer.request is request or is_slow)

        with self._changed:
            self._next = request
            self._changed.notify_all()
            self._changed.wait_for(is_answered, patience)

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

    def _is_outdated(self) -> bool:
        return self._closing or self._next is not None

    def _run(self) -> None:
        with Renderer() as renderer:
            while request := self._wait_for_request():
                try:
                    self._paint(renderer, request)
                except CancelledError:
                    pass
                except Exception as error:
                    self._post(Failure(request, error))

    def _wait_for_request(self) -> Request | None:
        with self._changed:
            self._working, self._still = False, None
            self._changed.wait_for(self._is_outdated)
            request, self._next = self._next, None
            self._working = not self._closing
            return request if self._working else None

    def _paint(self, renderer: Renderer, request: Request) -> None:
        started = time.monotonic()
        picture = self._sample(renderer, request, None, None)
        self._draft_seconds = time.monotonic() - started
        self._post(picture)
        with self._changed:
            self._changed.wait_for(lambda: self._still is request or self._is_outdated())
        shown_at, last = time.monotonic(), request.still.samples - 1
        for sample in range(last + 1):
            if self._is_outdated():
                return
            picture = self._sample(renderer, request, sample, picture.surface if sample else None)
            if sample == last or time.monotonic() > shown_at + _SHOW_SECONDS:
                self._post(picture._replace(costliest=renderer.costliest(_COSTLIEST)))
                shown_at = time.monotonic()

    def _sample(
        self, renderer: Renderer, request: Request, sample: int | None, surface: Surface | None
    ) -> Picture:
        """The draft if `sample` is None."""

        def goes_on(_: float) -> bool:
            return not (self._closing if sample is None else self._is_outdated())

        settings = request.still
        if sample is None:
            settings = replace(request.moving, hurried=request.hurried)
        samples = 0 if sample is None else sample + 1
        while True:
            device = devices.shared()
            preview = renderer.refine(
                request.scene, request.camera, settings, sample or 0, surface is None, goes_on
            )
            # A preview views mapped memory, which is gone if another thread closes the device.
            with device.lock:
                if not device.usable:
                    continue
                if surface is None:
                    assert preview.instances is not None
                    surface = Surface(preview.depth.copy(), preview.instances.copy())
                return Picture(request, preview.color.copy(), surface, samples, preview.stats, None)

    def _post(self, answer: Picture | Failure) -> None:
        with self._changed:
            self._answer = answer
            self._changed.notify_all()
