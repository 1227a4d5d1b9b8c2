"""The images that one scene holds on the device, at sizes that fit the memory budget."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np

from ..materials.model import Image, Material, Texture
from ..materials.texels import TEXTURE_SHARE, LargeImage, level_size
from ..vulkan.commands import Tick
from ..vulkan.device import Device
from ..vulkan.memory import Closing
from .texture_plan import BINS, Demand, Levels, blur, fitted, is_visibly_blurred, level_bytes
from .textures import Binding, ImageStore

_LEAST_SHARE = 0.2  # of the budget, beside any geometry: that can be read from system memory
_LIGHTS_SHARE = 0.25  # of the room, when it is short
_WORTH_WAITING = 0.8  # of the blur may remain, for a viewport to read images again


class TextureSet(Closing):
    def __init__(self, device: Device, is_sparing: bool) -> None:
        """If `is_sparing`, images get only their least share of the budget."""
        self._device, self._store = device, device.singleton(ImageStore)
        self._share = 0.0 if is_sparing else TEXTURE_SHARE
        self._uses: list[tuple[Texture, Image]] = []
        self._held: set[Binding] = set()
        self._levels: Levels = {}
        self._finest: Levels = {}  # of the images whose levels follow the picture, if any do
        self._room = 0.0  # for those
        self._demands: dict[Image, Demand] = {}
        self._counters: dict[Image, int] = {}
        self._unreleased: list[LargeImage] = []
        self.blurred = 0  # images that lack detail which the last picture would have shown

    @property
    def is_short(self) -> bool:
        return bool(self._finest)

    def hold(
        self, surfaces: list[Material], lights: list[Material], geometry_bytes: Callable[[], int]
    ) -> None:
        """`lights` are the world and lamps. What is baked from them must not follow the view."""
        self._uses = _uses([*surfaces, *lights])
        levels = {image: self._finest_level(image) for _, image in self._uses}
        self._demands = {image: it for image, it in self._demands.items() if image in levels}
        self._finest, self.blurred, needed = {}, 0, _bytes(levels)
        budget = self._device.memory.budget
        if needed > _LEAST_SHARE * budget:
            others = self._store.held_bytes - _bytes(self._levels)
            room = max(self._share * budget - geometry_bytes() - others, _LEAST_SHARE * budget)
            if needed > room:
                fixed = {image: levels[image] for _, image in _uses(lights)}
                self._finest = {image: it for image, it in levels.items() if image not in fixed}
                fixed = fitted(fixed, max(_LIGHTS_SHARE * room, room - _bytes(self._finest)), {})
                self._room = room - _bytes(fixed)
                levels = fixed | fitted(self._finest, self._room, self._demands)
        self._unreleased = [image for image in levels if isinstance(image, LargeImage)]
        self._apply(levels)

    def entry(self, texture: Texture, image: Image) -> tuple[int, tuple[int, int], int]:
        """The slot, the size on the device, and the address of its counters of demand or 0."""
        level = self._levels[image]
        slot = self._store.slot(_binding(texture, image, level))
        return slot, level_size(image, level), self._counters.get(image, 0)

    @contextmanager
    def counting(self, coarseness: int) -> Iterator[None]:
        """Learns the demand from what is drawn meanwhile, at a 2**coarseness-th of its size."""
        images = list(self._finest)
        with self._device.upload(np.zeros((len(images), BINS), np.uint32)) as counters:
            self._counters = dict(zip(images, count(counters.address, 4 * BINS)))
            try:
                yield
            finally:
                self._counters = {}
            counts = self._device.read(counters, np.uint32).reshape(-1, BINS)
        bins = np.minimum(np.arange(BINS) + 2 * coarseness, BINS - 1)
        for image, row in zip(images, counts, strict=True):
            self._demands[image] = np.bincount(bins, row * 4.0**coarseness).astype(np.float64)

    def follow_demand(self, *, exactly: bool, tick: Tick) -> None:
        """Unless `exactly`, the sizes stay where others would be only a little better."""
        best = fitted(self._finest, self._room, self._demands)
        now, then = (
            sum(blur(image, levels[image], self._demands[image]) for image in best)
            for levels in (self._levels, best)
        )
        if exactly or then < _WORTH_WAITING * now:
            self._apply(self._levels | best, tick)
        self.blurred = sum(
            is_visibly_blurred(image, self._levels[image], self._demands[image]) for image in best
        )

    def release_pixels(self) -> None:
        """Frees the host's copies. Until a picture is done, a shortage of memory may need them."""
        while self._unreleased:
            self._unreleased.pop().texels.release()

    def close(self) -> None:
        self._uses, self._finest, self._demands, self._unreleased = [], {}, {}, []
        self._apply({})

    def _finest_level(self, image: Image) -> int:
        """The largest that the device can hold at all. The driver pads rows."""
        longest, most_bytes = (
            self._device.limits.maxImageDimension2D,
            self._device.memory.max_buffer,
        )
        return next(
            level
            for level in count()
            if max(level_size(image, level)) <= longest
            and level_bytes(image, level) <= 0.7 * most_bytes
        )

    def _apply(self, levels: Levels, tick: Tick = lambda: None) -> None:
        """Image by image, those that shrink first, so that there is room and it may stop."""
        self._release(it for it in self._held if it.image not in levels)
        self._levels = {image: it for image, it in self._levels.items() if image in levels}
        wanted: dict[Image, set[Binding]] = {image: set() for image in levels}
        held: dict[Image, set[Binding]] = {image: set() for image in levels}
        for texture, image in self._uses:
            wanted[image].add(_binding(texture, image, levels[image]))
        for binding in self._held:
            held[binding.image].add(binding)
        for image in sorted(levels, key=lambda it: levels[it] < self._levels.get(it, 99)):
            if wanted[image] != held[image]:
                tick()
                self._release(it for it in held[image] if it.level != levels[image])
                for binding in wanted[image] - held[image]:
                    self._store.acquire(binding)
                    self._held.add(binding)
                # Only now, so that an image stays if only its sampler changes
                self._release(held[image] - wanted[image] & self._held)
            self._levels[image] = levels[image]

    def _release(self, bindings: Iterable[Binding]) -> None:
        for binding in list(bindings):
            self._held.remove(binding)
            self._store.release(binding)


def _bytes(levels: Levels) -> int:
    return sum(level_bytes(image, level) for image, level in levels.items())


def _binding(texture: Texture, image: Image, level: int) -> Binding:
    return Binding(image, level, texture.interpolation == "Closest", texture.extension)


def _uses(materials: list[Material]) -> list[tuple[Texture, Image]]:
    targets = (target for material in materials for _, target in material.program.links)
    return [(it, image) for it in targets if isinstance(it, Texture) for image in it.images]
