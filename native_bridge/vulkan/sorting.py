"""Prefix sums and sorting on the device: see shaders/sorting/."""

from ..layout import constant, packer
from .commands import Commands
from .device import Device, Scratch
from .memory import Closing, Kind
from .pipelines import Constants

_SCAN_TILE, _SORT_TILE, _DIGIT_BITS = map(constant, ("SCAN_TILE", "SORT_TILE", "DIGIT_BITS"))


class Sorter(Closing):
    """Works in place on 32-bit words, given by address. Its own memory lasts until it is closed."""

    def __init__(self, device: Device, kind: Kind = "device") -> None:
        self._device, self._kind = device, kind
        self._buffers = Scratch(device, shrinks=False)

    def reserve(self, count: int) -> None:
        """After this, no scan or sort of up to so many replaces a buffer that another has used."""
        histogram = -(-count // _SORT_TILE) << _DIGIT_BITS
        for name, words in ("keys", count), ("values", count), ("histogram", histogram):
            self._borrow(name, words)
        count, level = max(count, histogram), 0
        while (count := -(-count // _SCAN_TILE)) > 1:
            self._borrow(f"sums of level {level}", count)
            level += 1

    def record_scan(self, commands: Commands, words: int, count: int) -> None:
        """Replaces each word with the sum of those before it."""
        self._scan(commands, words, count, 0)

    def record_sort(
        self,
        commands: Commands,
        keys: int,
        values: int,
        count: int,
        bits: int = 32,
        count_at: int = 0,
    ) -> None:
        """Sorts pairs by the low `bits` of their keys, stably. It borrows 8.5 bytes a pair.

        `count_at` is the address of a word that says how many of the `count` there really are.
        """
        if count < 2 or not bits:
            return
        passes = 2 * -(-bits // (2 * _DIGIT_BITS))  # even, so that the pairs end where they began
        width, tiles = -(-bits // passes), -(-count // _SORT_TILE)
        source, counted = (keys, values), {"IS_COUNTED": int(count_at != 0)}
        target = self._borrow("keys", count), self._borrow("values", count)
        histogram = self._borrow("histogram", tiles << width)
        for shift in range(0, passes * width, width):
            digits = 1 << min(width, max(bits - shift, 0))
            push = packer("Sorting").pack(
                *source, *target, histogram, count_at, count, shift, digits - 1
            )
            self._dispatch(commands, "radix_sort.comp.COUNT", tiles, push, counted)
            self.record_scan(commands, histogram, tiles * digits)
            self._dispatch(commands, "radix_sort.comp", tiles, push, counted)
            source, target = target, source

    def close(self) -> None:
        self._buffers.close()

    def _scan(self, commands: Commands, words: int, count: int, level: int) -> None:
        tiles = -(-count // _SCAN_TILE)
        sums = self._borrow(f"sums of level {level}", tiles) if tiles > 1 else 0
        push = packer("Scanning").pack(words, sums, count)
        if sums:
            self._dispatch(commands, "scan.comp.SUM", tiles, push)
            self._scan(commands, sums, tiles, level + 1)
        self._dispatch(commands, "scan.comp", tiles, push)

    def _borrow(self, name: str, words: int) -> int:
        return self._buffers.get(name, 4 * words, self._kind).address

    def _dispatch(
        self,
        commands: Commands,
        shader: str,
        tiles: int,
        push: bytes,
        constants: Constants | None = None,
    ) -> None:
        kernel = self._device.pipelines.compute(shader, constants, by_subgroup=True)
        commands.dispatch(kernel, tiles, push=push)
