"""A sheet's cut lines as SVG, in which a unit is a millimetre of paper."""

import zlib
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ..probing.blocks import Doubles
from .sheet import LABEL_SIZE, Sheet

_DECIMALS = 4  # a tenth of a real millimetre at 1:1000


def as_svg(sheet: Sheet, line_width: float, cut_width: float) -> bytes:
    def path(points: Doubles) -> str:
        is_loop = len(points) > 2 and np.array_equal(points[0], points[-1])
        flipped = points[: len(points) - is_loop] * (1, -1) + (0, sheet.size[1])
        return "M " + " L ".join(f"{_number(x)},{_number(y)}" for x, y in flipped) + " Z" * is_loop

    def pen(name: str, width: float) -> Element:
        style = {"stroke-width": _number(width), "stroke-linejoin": "round"}
        return SubElement(root, "g", style, id=name, fill="none", stroke="black")

    width, height = map(_number, sheet.size)
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    root.attrib |= {"width": f"{width}mm", "height": f"{height}mm"}
    cuts = pen("cut", cut_width)
    for name, paths in sheet.parts:
        element = SubElement(cuts, "path", d=" ".join(map(path, paths)))
        SubElement(element, "title").text = "".join(filter(str.isprintable, name))
    bar, label, (x, y) = sheet.scale_bar()
    SubElement(pen("scale", line_width), "path", d=path(bar))
    font = {"font-family": "sans-serif", "font-size": _number(LABEL_SIZE)}
    SubElement(root, "text", font, x=_number(x), y=_number(sheet.size[1] - y)).text = label
    indent(root)
    body = tostring(root, "unicode").encode() + b"\n"
    return body + _seal(body)


def is_untouched(data: bytes) -> bool:
    """Whether a file is still as `as_svg` made it."""
    length = len(_seal(b""))
    return data[-length:] == _seal(data[:-length])


def _seal(body: bytes) -> bytes:
    return f"<!-- Meshlet Renderer {zlib.crc32(body):08x} -->\n".encode()


def _number(value: float) -> str:
    return f"{value:.{_DECIMALS}f}".rstrip("0").rstrip(".")
