"""What the columns of a table of points mean: by their names, or else by their values."""

import re
from typing import NamedTuple

import numpy as np

from ...model import Array
from ..spans import UnreadableFileError
from ..units import UNSTATED, Units

_GRID = "easting|east|e", "northing|north|n"
_DEGREES = r"lon|long|lng|longitude", r"lat|latitude"
_HEIGHT = r"z|elevation|elev|el|height|h|altitude|alt|level|rl|hoehe|höhe"
# For each part of Vertices, the names of its columns, in sets of which the first one found counts
_NAMES: dict[str, list[tuple[str, ...]]] = {
    "positions": [(*it, _HEIGHT) for it in (("x", "y"), _GRID, _DEGREES)],
    "colors": [("r|red|rf", "g|green|gf", "b|blue|bf")],
    "intensities": [("i|intensity|reflectance|amplitude",)],
    "normals": [("nx|normalx", "ny|normaly", "nz|normalz")],
    "classes": [("class|classification",)],
    "return_numbers": [("return|returnnumber",)],
}
_UNIT = re.compile(r"\s*[(\[]([^)\]]*)[)\]]|_(m|mm|cm|ft|usft|deg)$")
_AFFIXES = re.compile(
    r"^(?:scalar|coord(?:inate)?|pos(?:ition)?|point|utm)(?=.)|(?<=.)coord(?:inate)?$"
)
_METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "feet", "foot"), 0.3048),
    **dict.fromkeys(("usft", "ftus"), 1200 / 3937),
    "km": 1000.0,
    "cm": 0.01,
    "mm": 0.001,
}
_MOST_CELLS = 1 << 16  # along a side of a scan
_ADVICE = "Name the columns in a line above the points, such as X,Y,Z,R,G,B"


class Columns(NamedTuple):
    parts: dict[str, tuple[int, ...]]  # by the fields of Vertices
    units: Units


def joined_units(line: str) -> str:
    """Keeps "Z (m)" together, where spaces part the names."""
    return re.sub(r"(?<=\w) +(?=[(\[])", "", line)


def named_columns(heading: list[str], below: list[str]) -> Columns | None:
    """None unless it names the three coordinates. Their units may stand in the row `below`."""
    lowered = [it.lower() for it in heading]
    names = [_AFFIXES.sub("", re.sub(r"[\W_]", "", _UNIT.sub("", it))) for it in lowered]
    parts = {}
    for part, choices in _NAMES.items():
        for patterns in choices:
            found = [_column(names, pattern) for pattern in patterns]
            if part not in parts and None not in found:
                parts[part] = tuple(it for it in found if it is not None)
    if "positions" not in parts:
        return None
    x, _, z = parts["positions"]
    x_unit, z_unit = (
        _unit_of(lowered[it]) or "".join(below[it : it + 1]).strip("()[]").lower() for it in (x, z)
    )
    across, up = _METRES.get(x_unit), _METRES.get(z_unit)
    if re.fullmatch(_DEGREES[0], names[x]) or x_unit.startswith(("deg", "°")):
        return Columns(parts, Units(up or 1.0, True))
    return Columns(parts, Units(up / across if up and across else 1.0, False if across else None))


def _column(names: list[str], pattern: str) -> int | None:
    return next((names.index(it) for it in pattern.split("|") if it in names), None)


def _unit_of(name: str) -> str:
    unit = _UNIT.search(name)
    return (unit[1] or unit[2] or "").replace(" ", "") if unit else ""


def guessed_columns(rows: Array, first: int) -> Columns:
    """X, Y and Z start at column `first`. `rows` is a sample, with NaN for any text."""
    numeric = np.flatnonzero(np.isfinite(rows).mean(axis=0) > 0.5).tolist()
    if len(numeric) < 3:
        raise UnreadableFileError("it has no three columns of numbers")
    rows = rows[np.isfinite(rows[:, numeric]).all(axis=1)]
    if numeric[0] > first or _are_point_numbers(rows[:, numeric]):
        raise UnreadableFileError(
            f"its first column may name the points, and northings may come first. {_ADVICE}"
        )
    numeric = numeric[2:] if _are_grid_cells(rows[:, numeric]) else numeric
    if numeric[2] - numeric[1] != numeric[1] - numeric[0]:
        raise UnreadableFileError(f"one of its first three columns has no numbers. {_ADVICE}")
    parts, rest = {"positions": tuple(numeric[:3])}, numeric[3:]
    for part, badness in ("normals", _unlike_normals), ("colors", _unlike_colors):
        threes = [tuple(rest[at : at + 3]) for at in reversed(range(len(rest) - 2))]
        scores = [badness(rows[:, it]) for it in threes]
        if len(rows) and min(scores, default=np.inf) < np.inf:
            parts[part] = threes[int(np.argmin(scores))]
            rest = [it for it in rest if it not in parts[part]]
    if rest:
        parts["intensities"] = (rest[0],)
    return Columns(parts, UNSTATED)


def _are_point_numbers(rows: Array) -> bool:
    """Whole and all different, unlike the next two. A grid's X comes again in each row."""
    is_whole, is_unique = (rows % 1 == 0).all(axis=0), len(np.unique(rows[:, 0])) == len(rows)
    return rows.shape[1] > 3 and len(rows) > 2 and is_unique and is_whole[:3].tolist() == [1, 0, 0]


def _are_grid_cells(rows: Array) -> bool:
    """FARO's software puts each point's row and column in the scan before its X, Y and Z."""
    cells, is_whole = rows[:, :2], (rows % 1 == 0).all(axis=0)
    if (
        is_whole[:5].tolist() != [1, 1, 0, 0, 0]
        or not 0 <= cells.min() <= cells.max() < _MOST_CELLS
    ):
        return False
    # A terrain on a grid of whole numbers has its heights there, and then normals or colours.
    after = rows[:, 3:6]
    return after.shape[1] < 3 or min(_unlike_normals(after), _unlike_colors(after)) == np.inf


def _unlike_normals(values: Array) -> float:
    is_unit = np.abs(np.linalg.norm(values, axis=1) - 1) < 0.02
    return 0.0 if is_unit.any() and (is_unit | ~values.any(axis=1)).mean() > 0.95 else np.inf


def _unlike_colors(values: Array) -> float:
    """An intensity may stand before the colour or after it. A colour's channels are more alike."""
    is_whole, most = (values % 1 == 0).all(), values.max(initial=0)
    if values.min(initial=0) < 0 or not (most <= 1 or (is_whole and most <= 65535)):
        return np.inf
    return float(np.ptp(values, axis=1).sum())
