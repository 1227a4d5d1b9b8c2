"""n20t11b1: a normal, a tangent and the bitangent's sign in 32 bits. packing.glsl unpacks it.

From the lowest bit: 10 bits of u and 9 of v on the octahedron, the lower hemisphere, 11 bits of
the tangent's angle about the decoded normal, and a negative bitangent.
"""

import numpy as np

from ...layout import constant
from ..model import Floats, Words

# Half the number of steps. With a middle step, normals along the axes are exact.
_U, _V = constant("NORMAL_U_STEPS"), constant("NORMAL_V_STEPS")
_QUARTER_TURN = constant("TANGENT_QUARTER_TURN")


def pack_normals(normals: Floats) -> Words:
    """Normals must be finite, and may have any length."""
    x, y, z = normals.T
    scale = 1 / (np.abs(x) + np.abs(y) + np.abs(z) + 1e-30)
    u = ((x + y) * scale * _U + (_U + 0.5)).astype(np.int32)
    v = ((y - x) * scale * _V + (_V + 0.5)).astype(np.int32)
    words: Words = (u | v << 10 | (z < 0).astype(np.int32) << 19).view(np.uint32)
    return words


def pack_frames(normals: Floats, tangents: Floats) -> Words:
    """Tangents are xyz and the bitangent's sign. Their part along the normal is dropped."""
    words = pack_normals(normals)
    x, y = (np.einsum("ij,ij->i", axis, tangents[:, :3]) for axis in _basis(words))
    x /= np.abs(x) + np.abs(y) + 1e-30
    angles = np.rint(np.where(y < 0, 3 + x, 1 - x) * _QUARTER_TURN).astype(np.uint32) & 0x7FF
    words |= angles << 20 | (tangents[:, 3] < 0).astype(np.uint32) << 31
    return words


def unpack_normals(words: Words) -> Floats:
    u = (words & 0x3FF).astype(np.float32) / _U - 1
    v = (words >> 10 & 0x1FF).astype(np.float32) / _V - 1
    z = (1 - np.maximum(np.abs(u), np.abs(v))) * _hemisphere(words)
    normals = np.stack([(u - v) * 0.5, (u + v) * 0.5, z])
    unit: Floats = (normals / np.linalg.norm(normals, axis=0)).T
    return unit


def _hemisphere(words: Words) -> Floats:
    return 1 - (words >> 18 & 2).astype(np.float32)


def _basis(words: Words) -> tuple[Floats, Floats]:
    """The x and y axes, turned the shortest way from the hemisphere's pole to the normal."""
    x, y, z = unpack_normals(words).T
    sign = _hemisphere(words)
    k = 1 / (1 + np.abs(z))
    return (
        np.column_stack([1 - x * x * k, -x * y * k, -sign * x]),
        np.column_stack([-x * y * k, 1 - y * y * k, -sign * y]),
    )
