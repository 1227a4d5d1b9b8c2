"""The chunks in which LAZ compresses points.

They are read through the file's table, since laspy's `seek` misses where their sizes differ, as
they do in every COPC file.
"""

from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import lazrs
import numpy as np

from ..spans import cut_off, read_bytes

_TABLE_UNKNOWN = (1 << 64) - 1  # a writer that cannot seek gives the table's place at the end
_FIRST_LAYERED_FORMAT = 6  # from which a chunk states its count, after its first point
_UNWRITTEN = 0xA5


class Chunk(NamedTuple):
    path: Path
    compression: bytes  # the record that describes it
    start: int  # in bytes
    length: int
    point_count: int

    def read(self) -> bytes:
        points = np.empty(self.point_count * lazrs.LazVlr(self.compression).item_size(), np.uint8)
        self.read_into(points)
        return points.tobytes()

    def read_into(self, points: Any) -> None:
        data = read_bytes(self.path, self.start, self.length)
        table = [(self.point_count, len(data))]
        lazrs.decompress_points_with_chunk_table(data, self.compression, points, table)


def integer_at(path: Path, start: int, size: int) -> int:
    return int.from_bytes(read_bytes(path, start, size), "little")


def find_chunks(path: Path, header: Any) -> list[Chunk]:
    promise, point_size = f"{header.point_count:,} points", header.point_format.size
    if not _has_chunk_table(path, header):
        raise cut_off(promise)
    compression = header.vlrs.get("LasZipVlr")[0].record_data
    described = lazrs.LazVlr(compression)
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        table = lazrs.read_chunk_table(file, described)
        starts = list(accumulate((length for _, length in table), initial=file.tell()))
    if starts[-1] > path.stat().st_size:
        raise cut_off(promise)
    chunks = [
        Chunk(path, compression, start, length, count)
        for start, (count, length) in zip(starts, table, strict=False)
        if count and length >= point_size
    ]
    if chunks and not described.uses_variable_size_chunks():  # the table calls the last one full
        last = chunks.pop()
        if header.point_format.id >= _FIRST_LAYERED_FORMAT:
            count = min(integer_at(path, last.start + point_size, 4), last.point_count)
        else:
            promised = header.point_count - last.point_count * len(chunks)
            count = _count_points(last, header, promised)
        chunks.append(last._replace(point_count=count))
    if sum(it.point_count for it in chunks) < header.point_count:
        raise cut_off(promise)
    return chunks


def _has_chunk_table(path: Path, header: Any) -> bool:
    """lazrs ends the whole process if a false one asks for more memory than there is."""
    size = path.stat().st_size
    start = integer_at(path, header.offset_to_point_data, 8)
    if start == _TABLE_UNKNOWN:
        start = integer_at(path, size - 8, 8)
    # Each chunk begins with a point that is not compressed.
    return start + 8 <= size and integer_at(path, start + 4, 4) * header.point_format.size <= size


def _count_points(chunk: Chunk, header: Any, promised: int) -> int:
    """Of a chunk that does not state it: its points take all of its bytes.

    Very regular points take under a byte each. The header then decides, by its count or its box.
    """
    points = _decodable(chunk)
    fewest = min(len(_decodable(chunk._replace(length=chunk.length - 1))) + 1, len(points))
    if fewest <= promised <= len(points):
        return promised
    doubtful = points[fewest:, :12].view("<i4") * header.scales + header.offsets
    margin = header.scales / 2
    is_within = ((header.mins - margin < doubtful) & (doubtful < header.maxs + margin)).all(axis=1)
    return fewest + int(np.argmin([*is_within, False]))


def _decodable(chunk: Chunk) -> Any:
    """A row of bytes for each point that comes out before the chunk's bytes end."""
    size = lazrs.LazVlr(chunk.compression).item_size()
    points = np.full((chunk.point_count, size), _UNWRITTEN, np.uint8)
    with suppress(lazrs.LazrsError):
        chunk.read_into(points.ravel())
    # The point at which it failed may be partly written, from its start.
    is_whole = (points[:, -4:] != _UNWRITTEN).any(axis=1)
    return points[: np.flatnonzero(is_whole).max(initial=-1) + 1]
