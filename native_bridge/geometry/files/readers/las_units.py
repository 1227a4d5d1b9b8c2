"""The units that a LAS file's coordinate system states, as WKT or as GeoTIFF keys."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from struct import Struct
from typing import Any

from ..spans import read_bytes
from ..units import UNSTATED, Units

_EXTENDED_RECORD = Struct("<2x16sHQ32x")  # its owner, its number and its length
_WKT_RECORD, _LONGEST_WKT, _MOST_RECORDS = 2112, 1 << 16, 64
# GeoTIFF keys
_MODEL_TYPE, _PROJECTED_CRS, _LINEAR_UNIT = 1024, 3072, 3076
_VERTICAL_CRS, _VERTICAL_UNIT = 4096, 4099
_GEOGRAPHIC_MODEL = 2
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}  # by the EPSG code of a unit


def stated_units(path: Path, header: Any) -> Units:
    texts = [it.string for it in header.vlrs.get("WktCoordinateSystemVlr")]
    for text in filter(None, [*texts, *_extended_wkt(path, header)]):
        if crs := _crs(text):
            return _units(crs.is_geographic, *_unit_sizes(crs))
    for directory in header.vlrs.get("GeoKeyDirectoryVlr"):
        keys = {it.id: it.value_offset for it in directory.geo_keys if not it.tiff_tag_location}
        across = _METRES.get(keys.get(_LINEAR_UNIT, 0)) or _sizes_of(keys.get(_PROJECTED_CRS))[0]
        up = _METRES.get(keys.get(_VERTICAL_UNIT, 0)) or _sizes_of(keys.get(_VERTICAL_CRS))[1]
        if across or _MODEL_TYPE in keys:
            return _units(keys.get(_MODEL_TYPE) == _GEOGRAPHIC_MODEL, across, up)
    return UNSTATED


def _units(in_degrees: bool, across: float | None, up: float | None) -> Units:
    """Heights with no unit have that of X and Y, or are metres beside degrees."""
    across = 1.0 if in_degrees else across
    return Units(round(up / across, 12) if up and across else 1.0, in_degrees)


def _crs(description: str | int) -> Any:
    import pyproj

    with suppress(pyproj.exceptions.CRSError):
        return pyproj.CRS(description)
    return None


def _sizes_of(code: int | None) -> tuple[float | None, float | None]:
    crs = _crs(code) if code else None
    return _unit_sizes(crs) if crs else (None, None)


def _unit_sizes(crs: Any) -> tuple[float | None, float | None]:
    """Horizontal and vertical, in metres."""
    sizes = {axis.direction == "up": axis.unit_conversion_factor for axis in crs.axis_info}
    return sizes.get(False), sizes.get(True)


def _extended_wkt(path: Path, header: Any) -> Iterator[str]:
    """laspy would read every extended record whole, waveforms too."""
    start, end = header.start_of_first_evlr, path.stat().st_size - _EXTENDED_RECORD.size
    for _ in range(min(header.number_of_evlrs, _MOST_RECORDS)):
        if start > end:
            return
        head = read_bytes(path, start, _EXTENDED_RECORD.size)
        owner, number, length = _EXTENDED_RECORD.unpack(head)
        if owner.startswith(b"LASF_Projection") and number == _WKT_RECORD:
            text = read_bytes(path, start + len(head), min(length, _LONGEST_WKT))
            yield text.decode("utf-8", "replace").rstrip("\0")
        start += len(head) + length
