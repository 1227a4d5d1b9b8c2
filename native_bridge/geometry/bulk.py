"""NumPy's copies of large arrays, on every core. One core is slowed most by the fresh pages."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .model import Indices
from .workers import parallel_map, parallel_slices, slices

_STEP_BYTES = 4 << 20
_GATHERED_A_STEP = 1 << 17  # `take` first widens all its indices to 64 bits
_SAMPLE = np.arange(1 << 14) * 0.6180339887498949 % 1


def sample_of(count: int) -> Indices:
    """Row numbers, of which any first few are spread evenly too."""
    return (_SAMPLE * count).astype(np.intp)


def starts(counts: Indices) -> Indices:
    """Where each run starts, and where the last ends."""
    found = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=found[1:])
    return found


def bincount(numbers: Indices, length: int) -> Indices:
    def count(part: slice) -> Indices:
        return np.bincount(numbers[part], minlength=length)

    counts: Indices = np.sum(parallel_slices(count, len(numbers), _STEP_BYTES // 4), axis=0)
    return counts


def gather[T: np.generic](values: NDArray[T], indices: Indices) -> NDArray[T]:
    """The rows at these indices, which are clipped to those that exist."""
    step = min(_GATHERED_A_STEP, _STEP_BYTES // max(values[:1].nbytes, 1))
    if indices.size <= step:
        few: NDArray[T] = values.take(indices, axis=0, mode="clip")
        return few
    result = np.empty((*indices.shape, *values.shape[1:]), values.dtype)

    def copy(part: slice) -> None:
        values.take(indices[part], axis=0, out=result[part], mode="clip")

    parallel_slices(copy, len(indices), max(step // indices[0].size, 1))
    return result


def concatenate[T: np.generic](parts: Sequence[NDArray[T]]) -> NDArray[T]:
    if sum(part.nbytes for part in parts) <= _STEP_BYTES:
        return np.concatenate(parts)
    firsts = list(accumulate(map(len, parts), initial=0))
    result = np.empty((firsts[-1], *parts[0].shape[1:]), parts[0].dtype)
    step = _STEP_BYTES // result[:1].nbytes

    def copy(job: tuple[int, NDArray[Any]]) -> None:
        start, rows = job
        result[start : start + len(rows)] = rows

    pairs = zip(firsts, parts, strict=False)
    parallel_map(copy, [(at + it.start, p[it]) for at, p in pairs for it in slices(len(p), step)])
    return result


def extremes(values: NDArray[Any]) -> tuple[Any, Any]:
    """The least and the greatest value of an array that has some. A NaN is both."""
    if values.nbytes <= _STEP_BYTES:
        return values.min(), values.max()
    step = _STEP_BYTES // values[:1].nbytes
    ends = np.array(parallel_slices(lambda part: extremes(values[part]), len(values), step))
    return ends.min(), ends.max()


def greatest(indices: Indices) -> int:
    return int(indices.max() if indices.nbytes <= _STEP_BYTES else extremes(indices)[1])


def empty[T: np.generic](shape: tuple[int, ...], dtype: type[T]) -> NDArray[T]:
    """For one core to fill: its pages are already mapped."""
    result = np.empty(shape, dtype)
    if result.nbytes > 8 * _STEP_BYTES:
        pages = result.reshape(-1).view(np.uint8)[::4096]
        parallel_slices(lambda part: pages[part].fill(0), len(pages), _STEP_BYTES // 4096)
    return result
