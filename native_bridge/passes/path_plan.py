"""How many paths a sample traces, and from which pixels: see paths/batch.glsl."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..layout import constant, struct
from ..scene.camera import Camera
from ..scene.settings import Settings
from ..vulkan.device import Device
from ..vulkan.profile import Profile
from .view import Record

MAX_ROUNDS = 16
_PLACES_IN_A_PIXEL = 16  # with so many, drawing a small picture again gains little
_TILE = constant("BLOCK_TILE")
_LEAN_BATCH = 1 << 20  # paths; a large GPU is a tenth quicker with twice as many
_BUDGET_BYTES_A_PATH = 2048  # a path takes about 400, so a batch takes at most a fifth


def paths_at_once(device: Device, settings: Settings) -> int:
    # A power of two, so that the buffers stay while the budget wavers
    affordable = 1 << (device.memory.budget // _BUDGET_BYTES_A_PATH).bit_length() >> 1
    wanted = min(device.profile.rays_at_once, math.inf if settings.repeats else _LEAN_BATCH)
    return int(min(wanted * device.pace.shares["pixels"], affordable))


def sequence_bits(paths: int) -> int:
    """For a pixel with so many in all: see sequenceOf in random.glsl."""
    return min((paths - 1).bit_length(), 10)


class PathPlan(NamedTuple):
    """A sample traces `rounds` paths from one pixel in each block of `stride` x `stride`."""

    rounds: int
    stride: int = 1
    cell: int = 1  # pixels across what the light is kept for

    @classmethod
    def of(cls, camera: Camera, settings: Settings, profile: Profile) -> "PathPlan":
        """It goes by the whole frame, so that tiles and borders match it."""
        whole = camera.in_frame[0]
        pixels = whole.width * whole.height
        if settings.is_draft:
            stride = math.ceil(math.sqrt(pixels / profile.draft_paths))
            return cls(1, stride, stride)
        rounds = min(profile.least_paths // (pixels * settings.samples), MAX_ROUNDS)
        if rounds > 1 or settings.splits_light or not settings.use_denoising:
            return cls(1 << max(rounds.bit_length() - 1, 0))
        # Every pixel still has its turn twice.
        most = max(math.isqrt(settings.samples // 2), 1)
        return cls(1, min(math.ceil(math.sqrt(pixels / profile.most_paths)), most))

    def repeats(self, samples: int, by_rays: bool) -> int:
        """How many rounds get first hits of their own. One sample keeps to pixels' centres."""
        if by_rays:
            return self.rounds
        return min(self.rounds, 2) if 1 < samples < _PLACES_IN_A_PIXEL else 1

    @property
    def for_key_lamps(self) -> "PathPlan":
        """Their shadows are sharp, and pixels that took turns would dot the edges."""
        return self._replace(stride=self.cell)

    def cells(self, size: tuple[int, int]) -> tuple[int, int]:
        return -(-size[0] // self.cell), -(-size[1] // self.cell)

    def paths_per_cell(self, samples: int) -> int:
        return samples * self.rounds * self.cell**2 // self.stride**2

    def batches(
        self, device: Device, size: tuple[int, int], settings: Settings
    ) -> Iterator[Record]:
        """A Batch for each part of the sample, the largest first, without its pointers."""
        side = _TILE * self.stride
        tiles = -(-size[0] // side) * -(-size[1] // side)
        step = max(paths_at_once(device, settings) // _TILE**2, self.rounds) // self.rounds
        step = -(-tiles // -(-tiles // step))
        for first in range(0, tiles, step):
            batch = np.zeros((), struct("Batch"))
            batch["firstBlock"] = first * _TILE**2
            batch["paths"] = min(step, tiles - first) * _TILE**2 * self.rounds
            batch["rounds"], batch["stride"], batch["cell"] = self
            batch["sequenceBits"] = sequence_bits(settings.samples * self.rounds)
            yield batch
