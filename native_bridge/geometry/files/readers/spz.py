"""Niantic's SPZ files of splats, versions 2 to 4. They hold one compressed column after another."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from pathlib import Path
from struct import Struct
from typing import IO, NamedTuple

import numpy as np

from ....layout import constant
from ...model import Bytes, Floats
from ..spans import (
    ModelFile,
    UnreadableFileError,
    VertexSpan,
    Vertices,
    cut_off,
    read_bytes,
    spread,
)
from .splats import draft_colors, vertices_of

_MAGIC = b"NGSP"
# The magic, the version, the splats, their degree, the bits after the point, flags and columns
_HEADER = Struct("<4sIIBBBB")
_RUN = 1 << 15  # splats
_COLOR_SCALE = 0.15
_MOST_DEGREE = 3  # that is drawn


class _File(NamedTuple):
    path: Path
    version: int
    splat_count: int
    degree: int
    fraction_bits: int
    flags: int  # of kinds/splats.glsl

    @property
    def widths(self) -> list[int]:
        """A splat's bytes of position, opacity, colour, scale, rotation and harmonics."""
        widths = [9, 1, 3, 3, 3 if self.version == 2 else 4, 3 * ((self.degree + 1) ** 2 - 1)]
        return widths if self.degree else widths[:-1]

    def spans(self) -> Iterator[VertexSpan]:
        yield VertexSpan(self.read, self.splat_count * sum(self.widths))

    def read(self) -> Iterator[Vertices]:
        with ExitStack() as stack:
            columns = [stack.enter_context(self._column(it)) for it in range(len(self.widths))]
            for first in range(0, self.splat_count, _RUN):
                count = min(_RUN, self.splat_count - first)
                positions, *rest = (
                    self._rows(column, count, width)
                    for column, width in zip(columns, self.widths, strict=True)
                )
                yield vertices_of(self._positions(positions), _values(*rest), self.flags)

    def sample(self, wanted: int) -> Iterator[Vertices]:
        """It must still decompress the first columns."""
        with self._column(0) as places, self._column(2) as colors:
            starts = places.tell(), colors.tell()
            for first, count in spread(self.splat_count, wanted):
                places.seek(starts[0] + 9 * first)
                colors.seek(starts[1] + 3 * first)
                own = draft_colors(_first_harmonics(self._rows(colors, count, 3)))
                yield Vertices(self._positions(self._rows(places, count, 9)), own)

    @contextmanager
    def _column(self, number: int) -> Iterator[IO[bytes]]:
        with _decompressing(), self.path.open("rb") as file:
            if self.version < 4:
                column = gzip.GzipFile(fileobj=file)
                column.seek(_HEADER.size + self.splat_count * sum(self.widths[:number]))
                yield column  # type: ignore[misc]
                return
            table = int.from_bytes(read_bytes(self.path, _HEADER.size, 4), "little")
            entries = read_bytes(self.path, table, 16 * len(self.widths))
            sizes = np.frombuffer(entries, "<u8", len(entries) // 8)
            starts = list(accumulate(sizes[::2].tolist(), initial=table + sizes.nbytes))
            if len(starts) <= len(self.widths) or starts[-1] > self.path.stat().st_size:
                raise cut_off(f"{self.splat_count:,} splats")
            file.seek(starts[number])
            import zstandard  # Blender's own builds have it

            with _decompressing(zstandard.ZstdError):
                yield zstandard.ZstdDecompressor().stream_reader(file)

    def _rows(self, column: IO[bytes], count: int, width: int) -> Bytes:
        data = column.read(count * width)
        if len(data) < count * width:
            raise cut_off(f"{self.splat_count:,} splats")
        return np.frombuffer(data, np.uint8).reshape(count, width)

    def _positions(self, rows: Bytes) -> Floats:
        words = np.pad(rows.reshape(-1, 3, 3), ((0, 0), (0, 0), (1, 0))).view("<i4")[..., 0]
        x, y, z = words.T.astype(np.float32) * np.float32(0.5 ** (self.fraction_bits + 8))
        return np.column_stack([x, -z, y])  # Y is up in the file, and Z in Blender


@contextmanager
def _decompressing(fault: type[Exception] = zlib.error) -> Iterator[None]:
    try:
        yield
    except (EOFError, fault):
        raise UnreadableFileError("it is cut off or damaged") from None


def open_model(path: Path) -> ModelFile:
    head = read_bytes(path, 0, _HEADER.size)
    if head.startswith(b"\x1f\x8b"):
        with _decompressing(), gzip.open(path) as file:
            head = file.read(_HEADER.size)
    if len(head) < _HEADER.size or not head.startswith(_MAGIC):
        raise UnreadableFileError("it is not an SPZ file")
    _, version, count, degree, fraction_bits, flags, _ = _HEADER.unpack(head)
    if version not in (2, 3, 4):
        raise UnreadableFileError(f"it is version {version} of SPZ, and only 2 to 4 can be read")
    if not count or degree > 4:
        raise UnreadableFileError("it has no splats" if not count else "its header is not valid")
    flags = constant("SPLAT_Y_UP_HARMONICS") | constant("SPLAT_ANTIALIASED") * (flags & 1)
    own = _File(path, version, count, degree, fraction_bits, flags)
    return ModelFile("SPLATS", own.spans, own.sample)


def _first_harmonics(colors: Bytes) -> Floats:
    return (colors.astype(np.float32) / 255 - 0.5) / _COLOR_SCALE


def _values(
    opacities: Bytes, colors: Bytes, scales: Bytes, rotations: Bytes, *harmonics: Bytes
) -> Floats:
    x, y, z, w = _quaternions(rotations).T
    most = 3 * ((_MOST_DEGREE + 1) ** 2 - 1)
    columns = [
        np.exp(scales / np.float32(16) - 10),
        np.column_stack([w - x, w + x, y - z, y + z]),  # turned as the positions are
        _first_harmonics(colors),
        opacities / np.float32(255),
        *(it[:, :most] / np.float32(128) - 1 for it in harmonics),
    ]
    return np.hstack(columns, dtype=np.float32)


def _quaternions(rows: Bytes) -> Floats:
    """With w last. One part is left out: w in three bytes, and the largest in four."""
    if rows.shape[1] == 3:
        known, missing = rows / 127.5 - 1, np.full((len(rows), 1), 3)
    else:
        words = rows.view("<u4")
        fields = words >> np.array([20, 10, 0])
        known = (fields & 511) * np.where(fields & 512, -1, 1) * (0.5**0.5 / 511)
        missing = words >> 30
    quaternions, is_missing = np.empty((len(rows), 4), np.float32), missing == np.arange(4)
    quaternions[~is_missing] = known.ravel()
    quaternions[is_missing] = np.sqrt((1 - (known * known).sum(axis=1)).clip(0))
    return quaternions
