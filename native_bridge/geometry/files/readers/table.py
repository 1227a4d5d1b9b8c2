"""Tables of points in text: XYZ, PTS and CSV."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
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
    read_bytes,
    spread,
)
from .table_columns import Columns, guessed_columns, joined_units, named_columns
from .table_syntax import Syntax, holds_a_number, is_comment
from .text import lines_within

_HEAD_BYTES, _HEAD_LINES = 1 << 16, 200
_LINE_BYTES = 48  # about
_TRIED_LINES = 256  # from all over the file


class _Table(NamedTuple):
    path: Path
    syntax: Syntax
    parts: dict[str, tuple[int, ...]]

    def read(self, start: int, length: int) -> list[Vertices]:
        text = _text(self.path, start, length)
        used = [column for columns in self.parts.values() for column in columns]
        rows = self._read_plain(text, used)
        if rows is None:
            rows = self._read_by_line(text, used)
        ends = np.cumsum([len(it) for it in self.parts.values()])
        return [Vertices(**dict(zip(self.parts, np.split(rows, ends[:-1], axis=1), strict=True)))]

    def _read_plain(self, text: str, used: list[int]) -> Array | None:
        """None unless every line is a row of plain numbers. It is thirty times as fast."""
        delimiter, mark = self.syntax
        if mark == ",":
            if delimiter == "," or "." in text:
                return None
            text = text.replace(",", ".")
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # of no rows
                return np.loadtxt(
                    io.StringIO(text, newline=None),
                    delimiter=None if delimiter == " " else delimiter,
                    comments=None,
                    quotechar='"',
                    usecols=used,
                    ndmin=2,
                )
        except ValueError:
            return None

    def _read_by_line(self, text: str, used: list[int]) -> Array:
        rows = []
        for line in _lines(text):
            fields = self.syntax.fields(line)
            words = [fields[it] if it < len(fields) else "" for it in used]
            values = list(map(self.syntax.number, words))
            known = sum(map(holds_a_number, words[:3]))
            is_invalid = None not in values[:3] and any("nan" in it.lower() for it in fields)
            if is_comment(fields) or not (known >= 2 or is_invalid):
                continue  # a title, a heading, a total, or the count of a PTS file's next scan
            for at, (word, value) in enumerate(zip(words, values, strict=True)):
                if value is None and (at < 3 or holds_a_number(word)):
                    raise UnreadableFileError(
                        f"it has {word[:40]!r} where a number should be, in the line {line[:100]!r}"
                    )
            rows.append(values)
        return np.array(rows, np.float64).reshape(-1, len(used))


def open_model(path: Path) -> ModelFile:
    size = path.stat().st_size
    if b"\0" in read_bytes(path, 0, 64):
        raise UnreadableFileError("it is not plain text. Save it as UTF-8")
    head = _lines(_text(path, 0, _HEAD_BYTES))[:_HEAD_LINES]
    first = head[0].strip() if head else ""
    if first.lower().startswith("ncols"):
        raise UnreadableFileError("it is a raster of heights. Save it as XYZ")
    others = [_text(path, *run) for run in spread(size, _TRIED_LINES, _LINE_BYTES)]
    tried = [line for text in others for line in _lines(text)]
    syntax = Syntax.of(head + tried)
    columns = _columns(syntax, head, tried)
    table = _Table(path, syntax, columns.parts)

    def spans() -> Iterator[VertexSpan]:
        for start in range(0, size, SPAN_BYTES):
            yield VertexSpan(partial(table.read, start, SPAN_BYTES), SPAN_BYTES)

    def sample(wanted: int) -> Iterator[Vertices]:
        for run in spread(size, wanted, _LINE_BYTES):
            yield from table.read(*run)

    promised = int(first) if path.suffix.lower() == ".pts" and first.isdecimal() else 0
    return ModelFile("POINTS", spans, sample, units=columns.units, promised=promised)


def _columns(syntax: Syntax, head: list[str], tried: list[str]) -> Columns:
    rows = list(filter(syntax.is_row, map(syntax.fields, tried)))
    rows = rows or list(filter(syntax.is_row, map(syntax.fields, head)))
    if not rows:
        raise UnreadableFileError("it has no lines of three or more numbers")
    ((width, _),) = Counter(len(_without_empty_end(it)) for it in rows).most_common(1)
    for line, below in zip_longest(head, head[1:], fillvalue=""):
        bare = joined_units(line.lstrip("#/% "))
        # Some programs part the names otherwise than the numbers.
        for heading in syntax.fields(bare), bare.replace(",", " ").split():
            if columns := named_columns(heading, syntax.fields(below)):
                _check_heading(line, heading, columns, width)
                return columns
    values = [[syntax.number(it) for it in row[:width]] for row in rows if len(row) >= width]
    margin = min(next(at for at, it in enumerate(row) if it) for row in rows)  # empty columns
    return guessed_columns(np.array(values, np.float64), margin)


def _check_heading(line: str, heading: list[str], columns: Columns, width: int) -> None:
    if width > len(heading) or max(columns.parts["positions"]) >= width:
        raise UnreadableFileError(
            f"its rows have {width} fields, and its heading {line[:100]!r} has {len(heading)}"
        )


def _without_empty_end(fields: list[str]) -> list[str]:
    while fields and not fields[-1]:
        fields = fields[:-1]
    return fields


def _text(path: Path, start: int, length: int) -> str:
    return lines_within(path, start, length).decode("utf-8-sig", "replace")


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]
