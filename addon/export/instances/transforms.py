"""Arithmetic on (n, 3, 4) affine transforms.

It works on blocks that fit the cache, one element of every matrix at a time. That is several times
faster than `matmul`, and a result has the same bits whatever is computed beside it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....native_bridge.geometry.workers import parallel_slices, slices
from ..arrays import Floats

RowChoice = NDArray[np.intp] | None  # None is every row, in order
IDENTITY = np.eye(4, dtype=np.float32)[None, :3]
_ROW_ORDER = np.arange(16).reshape(4, 4).T[:3].ravel()
_BLOCK = 1 << 14
_THREAD_ROWS = 1 << 17  # fewer would not pay for starting a thread


def take[T: np.generic](array: NDArray[T], rows: RowChoice | slice) -> NDArray[T]:
    """Copies only if the rows are listed."""
    if rows is None:
        return array
    return array[rows] if isinstance(rows, slice) else array.take(rows, axis=0)


def packed(matrix: Any) -> bytes:
    """A mathutils matrix, in a form that is quick to make, compare and gather."""
    return memoryview(matrix).tobytes("F")


def from_packed(matrices: list[bytes]) -> Floats:
    return from_columns(np.frombuffer(bytearray().join(matrices), np.float32).reshape(-1, 16))


def from_columns(columns: Floats) -> Floats:
    """Overwrites (n, 16) in Blender's order, as touching new memory costs more than the work."""
    rows = columns.reshape(-1)[: 12 * len(columns)].reshape(-1, 12)
    for block in slices(len(columns), _BLOCK):
        rows[block] = columns[block].take(_ROW_ORDER, axis=1)
    return rows.reshape(-1, 3, 4)


def compose(
    outer: Floats,
    outer_rows: RowChoice,
    inner: Floats,
    inner_rows: RowChoice,
    in_place: bool = False,
) -> Floats:
    """outer[outer_rows] @ inner[inner_rows]. `outer_rows` ascend. One outer serves all."""
    count = len(inner if inner_rows is None else inner_rows)
    result = inner if in_place else np.empty((count, 3, 4), np.float32)

    @np.errstate(all="ignore")
    def multiply(block: slice) -> None:
        if len(outer) == 1:
            a = outer[0, ..., None]
        elif outer_rows is not None and outer_rows[block][0] == outer_rows[block][-1]:
            a = outer[outer_rows[block.start], ..., None]
        else:
            a = _by_element(outer, outer_rows, block)
        b = _by_element(inner, inner_rows, block)
        product = a[:, 0, None] * b[0]
        product += a[:, 1, None] * b[1]
        product += a[:, 2, None] * b[2]
        product[:, 3] += a[:, 3]
        result[block].reshape(-1, 12)[:] = product.reshape(12, -1).T

    _each_block(multiply, count)
    return result


def drawable(transforms: Floats) -> NDArray[np.bool_]:
    """False where a transform is not finite, or squeezes everything onto a line or a point."""
    result = np.empty(len(transforms), np.bool_)

    def check(block: slice) -> None:
        # Each row of a matrix becomes a word, with a byte for each column.
        a, b, c = (transforms[block] != 0).view("<u4")[..., 0].T
        spans = np.bitwise_count((a | b | c) & 0x010101) >= 2
        a, b, c = np.isfinite(transforms[block]).view("<u4")[..., 0].T
        result[block] = spans & (a & b & c == 0x01010101)

    _each_block(check, len(transforms))
    return result


def _each_block(work: Callable[[slice], None], count: int) -> None:
    def run(share: slice) -> None:
        for block in slices(min(share.stop, count), _BLOCK, share.start):
            work(block)

    parallel_slices(run, count, _THREAD_ROWS)


def _by_element(transforms: Floats, rows: RowChoice, block: slice) -> Floats:
    chosen = take(transforms, block if rows is None else rows[block])
    return np.ascontiguousarray(chosen.reshape(-1, 12).T).reshape(3, 4, -1)
