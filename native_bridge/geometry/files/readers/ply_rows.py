"""The rows of a PLY element, a span at a time.

plyfile reads only whole elements, and those of text or of mixed polygons a row at a time.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...model import Array, Indices
from ..spans import SPAN_BYTES, UnreadableFileError, cut_off, read_bytes
from .text import line_runs, numbers, word_counts


class Property(NamedTuple):
    name: str
    dtype: np.dtype[Any]  # in text all are doubles, which is how they are parsed
    length_dtype: np.dtype[Any] | None  # of a list


class Element(NamedTuple):
    name: str
    row_count: int
    properties: list[Property]
    is_text: bool

    @property
    def has_lists(self) -> bool:
        return any(it.length_dtype is not None for it in self.properties)

    @property
    def promise(self) -> str:
        return f"{self.row_count:,} rows of '{self.name}'"

    @property
    def least_bytes(self) -> int:
        sizes = [(it.length_dtype or it.dtype).itemsize for it in self.properties]
        return self.row_count * (len(sizes) if self.is_text else sum(sizes))


class Lists(NamedTuple):
    lengths: Indices
    values: Array  # of all rows


class Rows(NamedTuple):
    path: Path
    element: Element
    start: int  # in bytes
    end: int
    row_count: int

    def read(self, names: set[str]) -> dict[str, Any]:
        """An array for each property of these names, or Lists."""
        data = read_bytes(self.path, self.start, self.end - self.start)
        if self.element.is_text:
            line_sizes, data = 8 * word_counts(data), numbers(data).tobytes()
        at = _row_starts(data, self.element, self.row_count)
        if len(at) <= self.row_count or at[-1] != len(data):
            raise _misfit(self.element)
        if self.element.is_text and not np.array_equal(np.diff(at), line_sizes):
            raise _misfit(self.element)
        at, columns = at[:-1], dict[str, Any]()
        for name, dtype, length_dtype in self.element.properties:
            if length_dtype is None:
                if name in names:
                    columns[name] = _at_any_byte(data, dtype)[at]
                at += dtype.itemsize
                continue
            lengths = _at_any_byte(data, length_dtype)[at].astype(np.intp)
            at += length_dtype.itemsize
            if name in names:
                firsts = at - (lengths.cumsum() - lengths) * dtype.itemsize
                places = firsts.repeat(lengths) + np.arange(lengths.sum()) * dtype.itemsize
                columns[name] = Lists(lengths, _at_any_byte(data, dtype)[places])
            at += lengths * dtype.itemsize
        return columns


def find_rows(path: Path, element: Element, start: int) -> Iterator[Rows]:
    """All of an element that begins at this byte. Only rows that may differ in size are read."""
    left, end = element.row_count if element.properties else 0, start
    if element.is_text:
        runs = line_runs(path, start, left, SPAN_BYTES)
    else:
        runs = _binary_runs(path, element, start, left)
    for first, end, count in runs:
        yield Rows(path, element, first, end, count)
        left -= count
    if left:
        is_last = end + SPAN_BYTES >= path.stat().st_size
        raise cut_off(element.promise) if is_last else _misfit(element)


def _binary_runs(
    path: Path, element: Element, start: int, left: int
) -> Iterator[tuple[int, int, int]]:
    file_size = path.stat().st_size
    while left:
        if element.has_lists:
            ends = _row_starts(read_bytes(path, start, SPAN_BYTES), element, left)
            count, size = len(ends) - 1, int(ends[-1])
        else:
            row_bytes = element.least_bytes // element.row_count
            count = min(left, min(SPAN_BYTES, file_size - start) // row_bytes)
            size = count * row_bytes
        if not count:
            return
        yield start, start + size, count
        start, left = start + size, left - count


def _misfit(element: Element) -> UnreadableFileError:
    return UnreadableFileError(
        f"its rows of '{element.name}' are not as its header describes, or are cut off"
    )


def _at_any_byte(data: bytes, dtype: np.dtype[Any]) -> Array:
    """Item i is the value that starts at byte i."""
    return np.ndarray(max(len(data) - dtype.itemsize + 1, 0), dtype, data, strides=(1,))


def _row_starts(data: bytes, element: Element, most: int) -> Indices:
    """Of the whole rows in the data, and then their end."""
    first = _walk(data, element, 1)
    if len(first) == 1:
        return first
    size, at = int(first[1]), 0
    count = min(most, len(data) // size)
    for _, dtype, length_dtype in element.properties:
        if length_dtype is None:
            at += dtype.itemsize
            continue
        lengths = _at_any_byte(data, length_dtype)[at::size][:count]
        if (lengths != lengths[0]).any():
            return _walk(data, element, most)
        at += length_dtype.itemsize + int(lengths[0]) * dtype.itemsize
    return np.arange(count + 1) * size


def _walk(data: bytes, element: Element, most: int) -> Indices:
    """As _row_starts, for rows of any sizes."""
    lists, skipped = [], 0
    for _, dtype, length in element.properties:
        if length is None:
            skipped += dtype.itemsize
        else:
            code = struct.Struct(length.str[0].replace("|", "=") + length.char)
            lists.append((skipped, code.unpack_from, length.itemsize, dtype.itemsize))
            skipped = 0
    starts, at, end = [0], 0, len(data)
    for _ in range(most):
        for before, unpack, length_bytes, item_bytes in lists:
            at += before + length_bytes
            if at <= end:
                (count,) = unpack(data, at - length_bytes)
                if not (count >= 0 and count % 1 == 0):
                    raise _misfit(element)
                at += int(count) * item_bytes
        at += skipped
        if at > end:
            break
        starts.append(at)
    return np.array(starts)
