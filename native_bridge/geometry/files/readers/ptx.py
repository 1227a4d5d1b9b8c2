"""PTX files: scans as grids of text, each after a header with its size and its pose."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...model import Array
from ..spans import (
    SPAN_BYTES,
    ModelFile,
    UnreadableFileError,
    VertexSpan,
    Vertices,
    cut_off,
    read_bytes,
    spread,
)
from .text import (
    BYTE_ORDER_MARK,
    PADDING,
    line_ends,
    line_runs,
    lines_within,
    numbers,
    padded_rows,
    word_counts,
)

# Columns, rows, the scanner's place, its three axes, and then the four rows of a matrix
_HEADER_WORDS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]
_POINT_WORDS = 3, 4, 6, 7  # X Y Z, and perhaps an intensity and a colour
_LINE_BYTES = 40  # about
_WHOLLY_SAMPLED_BYTES = 16 << 20


class _Scan(NamedTuple):
    start: int  # of its points, in bytes
    point_count: int
    pose: Array  # (4, 3), for a point as a row with a fourth coordinate of 1

    def vertices(self, text: bytes) -> Vertices:
        counts = word_counts(text)
        if len(odd := counts[~np.isin(counts, _POINT_WORDS)]):
            raise UnreadableFileError(
                f"a scan has a line of {odd[0]} numbers, or fewer points than its header says"
            )
        rows = padded_rows(numbers(text), counts, 7)
        rows[counts == 6, 3:] = np.roll(rows[counts == 6, 3:], 1, axis=1)
        rows = rows[
            rows[:, :3].any(axis=1)
        ]  # each cell of the grid has a line, with a return or not
        positions = np.einsum("ij,jk->ik", rows[:, :3], self.pose[:3]) + self.pose[3]
        return Vertices(positions, rows[:, 4:], rows[:, 3:4])


def open_model(path: Path) -> ModelFile:
    first = _scan_at(path, len(BYTE_ORDER_MARK) * (read_bytes(path, 0, 3) == BYTE_ORDER_MARK))
    return ModelFile("POINTS", partial(_spans, path, first), partial(_sample, path, first))


def _scan_at(path: Path, start: int) -> _Scan:
    head = read_bytes(path, start, 4096) + b"\n"
    end = int(line_ends(head)[: len(_HEADER_WORDS)].max(initial=0))
    if word_counts(head[:end]).tolist() != _HEADER_WORDS:
        raise UnreadableFileError(
            f"it has no valid header at byte {start:,}, "
            "or a scan has more or fewer points than it says"
        )
    values = numbers(head[:end])
    if not (np.isfinite(values).all() and (values[:2] >= 0).all()):
        raise UnreadableFileError(f"the header of its scan at byte {start:,} has invalid numbers")
    return _Scan(start + end, int(values[0]) * int(values[1]), values[-16:].reshape(4, 4)[:, :3])


def _runs(path: Path, scan: _Scan) -> Iterator[tuple[_Scan, int, int]]:
    while True:
        end, left = scan.start, scan.point_count
        for start, end, count in line_runs(path, scan.start, scan.point_count, SPAN_BYTES):
            left -= count
            yield scan, start, end - start
        if left:
            raise cut_off(f"{scan.point_count:,} points in a scan")
        if not read_bytes(path, end, SPAN_BYTES).strip(PADDING):
            return
        scan = _scan_at(path, end)


def _spans(path: Path, first: _Scan) -> Iterator[VertexSpan]:
    for scan, start, length in _runs(path, first):
        yield VertexSpan(partial(_read, path, scan, start, length), length)


def _read(path: Path, scan: _Scan, start: int, length: int) -> list[Vertices]:
    return [scan.vertices(read_bytes(path, start, length))]


def _sample(path: Path, first: _Scan, wanted: int) -> Iterator[Vertices]:
    """Of a large file, only the first scan: finding the others takes counting every line."""
    size = path.stat().st_size
    if size <= _WHOLLY_SAMPLED_BYTES:
        share = min(wanted * _LINE_BYTES / size, 1)
        for scan, start, length in _runs(path, first):
            yield scan.vertices(lines_within(path, start, int(length * share) + 1 - (share == 1)))
        return
    runs = spread(first.point_count * 9 // 10, wanted)  # short of its end, which is an estimate
    start, line = first.start, 0
    for next_line, count in runs:
        text = lines_within(path, start, count * _LINE_BYTES)
        counts = word_counts(text)
        if not len(counts) or np.ptp(counts):  # it has met the next header
            return
        yield first.vertices(text)
        start += round(max(next_line + count - line, count) * len(text) / len(counts))
        line = next_line + count
