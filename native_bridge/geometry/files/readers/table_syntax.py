"""How a table of points is written: what parts its fields, and how it spells numbers."""

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..spans import UnreadableFileError
from .text import is_number, numbers

_DELIMITERS = ";", "\t", "|", " ", ","  # the first wins a tie; a space stands for any white space
_COMMENTS = "#", "//", "%"
# What stands for a value that is not known, a spreadsheet's errors included
_UNKNOWN = re.compile(r"|-|\?|n/?a|null|none|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "-  ")
# By the decimal mark, a number whose thousands may be grouped
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{other}' \u2019]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d{{{fewest},}})?(?:[eE][-+]?\d+)?"
    )
    for mark, other, fewest in ((".", ",", 0), (",", ".", 1))
}
_NEGATIVE = re.compile(r"\(([^-+].*)\)|([^-+].*)-")  # as spreadsheets may show it: (5) or 5-
_ONE_NUMBER = re.compile(r"\D*\d[\d.,]*\D*")  # with any text around it, such as a unit
_GROUPING = {".": str.maketrans("", "", ",' \u2019"), ",": str.maketrans(",", ".", ".' \u2019")}


class Syntax(NamedTuple):
    delimiter: str
    decimal_mark: str = "."

    @classmethod
    def of(cls, lines: list[str]) -> "Syntax":
        """The one that finds three numbers in the most lines."""

        def score(delimiter: str) -> int:
            rows = map(cls(delimiter).fields, lines)
            return sum(sum(map(any_marks, row)) >= 3 for row in rows if not is_comment(row))

        def any_marks(field: str) -> bool:
            return bool(_marks(field))

        plain = cls(max(_DELIMITERS, key=score))
        rows = [it for it in map(plain.fields, lines) if sum(map(any_marks, it)) >= 3]
        fields = [field for row in rows if not is_comment(row) for field in row]
        return plain._replace(decimal_mark=_decimal_mark(fields))

    def fields(self, line: str) -> list[str]:
        line = line.translate(_SIGNS)
        if '"' not in line:
            found = line.split(None if self.delimiter == " " else self.delimiter)
        else:
            text = " ".join(line.split()) if self.delimiter == " " else line
            found = next(csv.reader([text], delimiter=self.delimiter, skipinitialspace=True))
        return [it.strip() for it in found]

    def number(self, field: str) -> float | None:
        """NaN for a value that is left out, and None for any other text."""
        if _NUMBERS[self.decimal_mark].fullmatch(field := _signed(field)):
            return float(field.translate(_GROUPING[self.decimal_mark]))
        if _UNKNOWN.fullmatch(field):
            return float("nan")
        if not _marks(field) and is_number(word := field.encode()):  # NaN, however it is spelled
            return float(numbers(word)[0])
        return None

    def is_row(self, fields: list[str]) -> bool:
        """Whether it may be a point, and not a title, a heading or a count."""
        return sum(map(bool, map(_marks, fields))) >= 3 and not is_comment(fields)


def is_comment(fields: list[str]) -> bool:
    return bool(fields) and fields[0].startswith(_COMMENTS) and not _UNKNOWN.fullmatch(fields[0])


def holds_a_number(field: str) -> bool:
    """Whether it is meant for one, even if it cannot be read."""
    return not field[:1].isalpha() and bool(_ONE_NUMBER.fullmatch(field) or _marks(field))


def _signed(field: str) -> str:
    negative = _NEGATIVE.fullmatch(field)
    return f"-{negative[1] or negative[2]}" if negative else field


def _marks(field: str) -> str:
    """The decimal marks with which it is a number."""
    field = _signed(field)
    return "".join(mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(field))


def _decimal_mark(fields: Iterable[str]) -> str:
    """Where every number could be either, as 1,234 can, they are taken for millimetres."""
    by_marks = {_marks(it): it for it in fields if "," in it or "." in it}
    if "." in by_marks and "," in by_marks:
        raise UnreadableFileError(
            f"it mixes decimal points and commas, as in {by_marks['.']} and {by_marks[',']}"
        )
    return (
        "," if "," in by_marks or ("." not in by_marks and "," in by_marks.get(".,", "")) else "."
    )
