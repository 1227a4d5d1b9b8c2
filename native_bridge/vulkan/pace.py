"""Keeps every submission far from the two seconds after which Windows resets a GPU."""

from collections.abc import Iterable
from typing import Literal, get_args

# What a command's time grows with: the length of the rasterizer's lists, or the pixels in a tile
Load = Literal["lists", "pixels"]

_LEAST_SHARE = 1 / 256
_QUICK_STREAMS = 256  # in a row, after which the device is given more
_RESETS = 3  # in a row, that are answered by trying again


class Pace:
    """What has been measured of a device. It outlives a reset, which is the surest measurement."""

    def __init__(self, target_seconds: float) -> None:
        self._target = target_seconds
        # How much of each load one command gets. All of it suits the fastest devices.
        self.shares: dict[Load, float] = dict.fromkeys(get_args(Load), 1.0)
        self._careful_streams = 0
        self._resets = 0

    @property
    def is_careful(self) -> bool:
        """Whether each command is submitted alone, and timed."""
        return self._careful_streams > 0

    def take_care(self) -> None:
        self._careful_streams = _QUICK_STREAMS

    def observe(self, seconds: float, commands: Iterable[tuple[Load | None, float]] = ()) -> None:
        """Takes the time of a stream and, if they ran alone, of its commands."""
        if seconds > (self._target / 2 if self.is_careful else self._target):
            self.take_care()
            longest = dict(sorted(commands, key=lambda it: it[1]))
            for load in self.shares:
                self._shrink(load, 2 ** int(longest.get(load, 0) / self._target).bit_length())
        elif self.is_careful:
            self._careful_streams -= 1
            if not self._careful_streams and min(self.shares.values()) < 1:
                self.shares = {load: min(2 * share, 1.0) for load, share in self.shares.items()}
                self.take_care()

    def retries_after_reset(self) -> bool:
        """Notes a reset. Returns whether to try again, in smaller parts."""
        self.take_care()
        for load in self.shares:
            self._shrink(load, 4)
        self._resets = (self._resets + 1) % (_RESETS + 1)
        return self._resets > 0

    def finished_picture(self) -> None:
        self._resets = 0

    def _shrink(self, load: Load, divisor: int) -> None:
        self.shares[load] = max(self.shares[load] / divisor, _LEAST_SHARE)
