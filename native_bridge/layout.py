"""Structs and constants that Python shares with GLSL, read from the shaders' headers.

Shaders use the scalar block layout, which aligns as C and NumPy do.
"""

import re
from functools import cache
from pathlib import Path
from struct import Struct

import numpy as np

SHADERS = Path(__file__).parent.parent / "shaders"

_SCALARS = {"float": "<f4", "uint": "<u4", "int": "<i4", "uint64_t": "<u8"}
_VECTORS = {"vec": "<f4", "uvec": "<u4", "ivec": "<i4"}
_STRUCT_CODES = {"<u8": "Q", "<u4": "I", "<i4": "i", "<f4": "f"}


@cache
def _headers() -> str:
    paths = sorted((SHADERS / "include").rglob("*.glsl"))
    return re.sub(r"//.*", "", "\n".join(path.read_text("utf-8") for path in paths))


@cache
def _constants() -> dict[str, int]:
    found = re.findall(r"^const u?int (\w+) = (0x[\dA-Fa-f]+|\d+)u?;", _headers(), re.MULTILINE)
    return {name: int(value, 0) for name, value in found}


def constant(name: str) -> int:
    """The value of `const uint NAME = literal;`."""
    return _constants()[name]


@cache
def struct(name: str) -> np.dtype[np.void]:
    """The dtype of a struct or a block of push constants.

    Fields keep their GLSL names, and a pointer is a uint64.
    """
    bodies = re.findall(rf"\b(?:struct|uniform) {name} \{{(.*?)\}};", _headers(), re.DOTALL)
    if len(bodies) != 1:
        raise KeyError(f"The shaders' headers define struct {name} {len(bodies)} times")
    fields = []
    for kind, field, length in re.findall(r"(\w+) (\w+)(?:\[(\w+)\])?;", bodies[0]):
        base, shape = _element(kind)
        if length:
            shape = (int(length) if length.isdigit() else constant(length), *shape)
        fields.append((field, base, shape))
    return np.dtype(fields, align=True)


@cache
def offsets(name: str) -> dict[str, int]:
    """Of a struct's fields, in bytes."""
    fields = struct(name).fields
    assert fields is not None
    return {field: about[1] for field, about in fields.items()}


@cache
def packer(name: str, *fields: str) -> Struct:
    """Packs or unpacks these fields of a struct, or all, flattened, far faster than NumPy does.

    They are in the struct's order. Other fields are skipped when read, and zero when written.
    """
    record, codes, end = struct(name), ["<"], 0
    for field in fields or offsets(name):
        kind, offset = record[field], offsets(name)[field]
        code = "s" if kind.base.names else _STRUCT_CODES[kind.base.str]
        codes += f"{offset - end}x", f"{kind.itemsize // Struct('<' + code).size}{code}"
        end = offset + kind.itemsize
    return Struct("".join([*codes, f"{record.itemsize - end}x"]))


def _element(kind: str) -> tuple[np.dtype[np.generic], tuple[int, ...]]:
    if kind in _SCALARS:
        return np.dtype(_SCALARS[kind]), ()
    if kind[:-1] in _VECTORS:
        return np.dtype(_VECTORS[kind[:-1]]), (int(kind[-1]),)
    if matrix := re.fullmatch(r"mat(\d)(?:x(\d))?", kind):
        return np.dtype("<f4"), (int(matrix[1]), int(matrix[2] or matrix[1]))
    if kind.endswith("Ptr"):
        return np.dtype("<u8"), ()
    return struct(kind), ()
