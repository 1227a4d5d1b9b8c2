"""Numbers and lines of text, many at a time."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..spans import UnreadableFileError, read_bytes

LONGEST_LINE = 1 << 20
BYTE_ORDER_MARK = codecs.BOM_UTF8
PADDING = b" \t\r\n\0\x1a"  # what may follow a file's last line
_LINE_END = re.compile(rb"[\r\n]")
# As C libraries print them, those of Windows above all: 1.#QNAN, -1.#IND00, 1.#INF, -nan(ind)
_NOT_FINITE = re.compile(rb"[-+]?(?:\d\.#\S*|nan\(\w*\))", re.IGNORECASE)


def numbers(text: bytes) -> NDArray[np.float64]:
    """Of words that white space parts."""
    if b"#" in text or b"(" in text:
        text = _NOT_FINITE.sub(b"nan", text)
    words = text.split()
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        word = next(it for it in words if not is_number(it))[:40].decode("utf-8", "replace")
        raise UnreadableFileError(f"it has {word!r} where a number should be") from None


def is_number(word: bytes) -> bool:
    try:
        float(word)
    except ValueError:
        return bool(_NOT_FINITE.fullmatch(word))
    return True


def word_counts(text: bytes) -> NDArray[np.intp]:
    """Of each line that is not blank."""
    codes = np.frombuffer(b" " + text + b"\n", np.uint8)
    is_filled = codes > ord(" ")
    starts = np.flatnonzero(is_filled[1:] > is_filled[:-1])
    ends = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
    counts = np.diff(starts.searchsorted(ends), prepend=0)
    return counts[counts > 0]


def padded_rows(
    values: NDArray[np.float64], counts: NDArray[np.intp], width: int
) -> NDArray[np.float64]:
    """Rows of so many values each, cut to one width or filled up with NaN."""
    rows = np.full((len(counts), width), np.nan)
    if len(counts) and not np.ptp(counts):
        rows[:, : counts[0]] = values.reshape(len(counts), -1)[:, :width]
        return rows
    is_held = np.arange(width) < counts[:, None]
    rows[is_held] = values[((counts.cumsum() - counts)[:, None] + np.arange(width))[is_held]]
    return rows


def line_ends(text: bytes) -> NDArray[np.intp]:
    """Of the whole lines that are not blank."""
    codes = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r"))) + 1
    if not len(ends):
        return ends
    is_filled = np.maximum.reduceat(codes[: ends[-1]], np.append(0, ends[:-1])) > ord(" ")
    return ends.compress(is_filled)


def line_runs(path: Path, start: int, count: int, step: int) -> Iterator[tuple[int, int, int]]:
    """The start, end and number of lines of each run of the next `count`, while there are any."""
    while count:
        data = read_bytes(path, start, step)
        if not len(ends := line_ends(data + b"\n" * (len(data) < step))[:count]):
            return
        end = start + min(int(ends[-1]), len(data))
        yield start, end, len(ends)
        start, count = end, count - len(ends)


def lines_within(path: Path, start: int, length: int) -> bytes:
    """The whole lines that begin in these bytes. So adjacent ranges give each line once."""
    before = min(start, 1)
    for more in (256, LONGEST_LINE):
        data = read_bytes(path, start - before, before + length + more)
        end = _LINE_END.search(data, before + length - 1)
        if end or len(data) < before + length + more:
            data = data[: end.end()] if end else data
            first = _LINE_END.search(data)
            return data[first.end() if first else len(data) :] if before else data
    raise UnreadableFileError(f"it has a line of over {LONGEST_LINE:,} bytes, near byte {start:,}")
