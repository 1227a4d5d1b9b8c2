"""Splats to test with, their files, and the rasterizer of Kerbl et al. (2023) in NumPy."""

import gzip
import math
import struct
from typing import NamedTuple

import numpy as np


class Capture(NamedTuple):
    positions: np.ndarray
    scales: np.ndarray
    rotations: np.ndarray  # w first
    opacities: np.ndarray
    harmonics: np.ndarray  # (n, 1, 4, 9 or 16, 3)

    def take(self, rows):
        return Capture(*(it[rows] for it in self))


def capture(count, size=0.06, degree=3, spread=1.0, seed=0):
    random = np.random.default_rng(seed)
    positions = random.normal(size=(count, 3)) * spread
    harmonics = random.normal(size=(count, (degree + 1) ** 2, 3)) * 0.15
    harmonics[:, 0] = np.sin(positions @ random.normal(size=(3, 3)) * 2)
    scales = size * np.exp(random.normal(size=(count, 3)) * 0.6 + (0.5, 0, -1))
    rotations = random.normal(size=(count, 4))
    rotations /= np.linalg.norm(rotations, axis=1, keepdims=True)
    parts = positions, scales, rotations, random.uniform(0.02, 1, count), harmonics
    return Capture(*(it.astype(np.float32) for it in parts))


def plain(positions, scales, colors, opacity=1.0):
    """Upright splats of flat sRGB colours."""
    positions = np.array(positions, np.float32).reshape(-1, 3)
    first = (np.array(colors) - 0.5) * 2 * math.sqrt(math.pi)
    parts = (scales, 3), ((1, 0, 0, 0), 4), (opacity, 1), (first, 3)
    scales, rotations, opacities, first = (
        np.broadcast_to(np.float32(it), (len(positions), width)).copy() for it, width in parts
    )
    return Capture(positions, scales, rotations, opacities[:, 0], first[:, None])


def srgb(light):
    return np.where(light < 0.0031308, light * 12.92, 1.055 * light.clip(0) ** (1 / 2.4) - 0.055)


def linear(color):
    color = np.asarray(color)
    return np.where(color < 0.04045, color / 12.92, ((color + 0.055) / 1.055) ** 2.4)


def basis(directions, degree):
    """From Legendre's polynomials, so that it shares no constant with the shaders."""
    x, y, z = directions.T
    terms = []
    for band in range(degree + 1):
        for order in range(-band, band + 1):
            m = abs(order)
            norm = (2 * band + 1) / (4 * math.pi) / math.perm(band + m, 2 * m)
            polar = np.polynomial.Legendre.basis(band).deriv(m)(z) * (-1) ** m
            around = (x + 1j * y) ** m * math.sqrt(norm * (2 if m else 1))
            terms.append(polar * (around.imag if order < 0 else around.real))
    return np.stack(terms, axis=1)


def turned(rotations, vector):
    unit = rotations / np.linalg.norm(rotations, axis=1, keepdims=True)
    swept = 2 * np.cross(unit[:, 1:], vector)
    return vector + unit[:, :1] * swept + np.cross(unit[:, 1:], swept)


def rasterize(splats, camera, transform=np.eye(4), antialiased=False):  # noqa: B008
    """Each pixel's premultiplied sRGB, its alpha, and the depth at which that reaches a half."""
    to_view = np.diag([1, 1, -1, 1]) @ np.linalg.inv(camera.to_world) @ transform
    centres = splats.positions @ to_view[:3, :3].T + to_view[:3, 3]
    axes = np.stack([turned(splats.rotations, it) for it in np.eye(3)], axis=-1)
    axes = to_view[:3, :3] @ (axes * splats.scales[:, None])
    sights = np.broadcast_to((0, 0, 1.0), centres.shape) if camera.orthographic else centres
    sights = sights @ np.linalg.inv(to_view[:3, :3]).T
    sights /= np.linalg.norm(sights, axis=1, keepdims=True)
    weights = basis(sights, math.isqrt(splats.harmonics.shape[1]) - 1)
    colors = (np.einsum("nk,nkc->nc", weights, splats.harmonics) + 0.5).clip(0)

    low, high = np.reshape(camera.window, (2, 2)).T
    focal = (camera.width, camera.height) / (high - low)
    pixels = np.stack(np.indices((camera.height, camera.width))[::-1], axis=-1) + 0.5
    color, through = np.zeros((*pixels.shape[:2], 3)), np.ones(pixels.shape[:2])
    depth = np.full(through.shape, np.inf)
    for index in np.argsort(centres[:, 2], kind="stable"):
        place, z = centres[index, :2], centres[index, 2]
        if not camera.near <= z <= camera.far:
            continue
        jacobian = np.eye(2, 3)
        if not camera.orthographic:
            place, past = place / z, 0.15 * (high - low)
            jacobian = np.c_[np.eye(2), -place.clip(low - past, high + past)] / z
        spans = focal[:, None] * jacobian @ axes[index]
        covariance, middle = spans @ spans.T + 0.3 * np.eye(2), (place - low) * focal
        reach = 3.4 * np.sqrt(covariance.diagonal())
        (left, bottom), (right, top) = np.clip([middle - reach, middle + reach + 1], 0, 1e6)
        box = np.s_[int(bottom) : int(top), int(left) : int(right)]
        offsets, opacity = pixels[box] - middle, splats.opacities[index]
        if antialiased:
            opacity *= math.sqrt(abs(np.linalg.det(spans @ spans.T)) / np.linalg.det(covariance))
        squares = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=-1)
        alpha = np.minimum(opacity * np.exp(-0.5 * squares), 0.99)
        weight = through[box] * alpha * (alpha >= 1 / 255)
        color[box] += weight[..., None] * colors[index]
        through[box] -= weight
        depth[box] = np.minimum(depth[box], np.where(through[box] <= 0.5, z, np.inf))
    return color, 1 - through, depth


def write_ply(path, splats):
    rest = splats.harmonics[:, 1:].transpose(0, 2, 1).reshape(len(splats.positions), -1)
    with np.errstate(all="ignore"):
        logits, logs = np.log(splats.opacities / (1 - splats.opacities)), np.log(splats.scales)
    parts = {"f_dc": splats.harmonics[:, 0], "f_rest": rest, "scale": logs, "rot": splats.rotations}
    names = [f"{name}_{i}" for name, values in parts.items() for i in range(values.shape[1])]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(logits)}"]
    lines += [f"property float {name}" for name in (*"xyz", "opacity", *names)]
    rows = np.column_stack([splats.positions, logits, *parts.values()]).astype("<f4")
    path.write_bytes("\n".join([*lines, "end_header\n"]).encode() + rows.tobytes())
    return path


SPZ_TO_BLENDER = np.array([(1.0, 0, 0, 0), (0, 0, -1, 0), (0, 1, 0, 0), (0, 0, 0, 1)])


def write_spz(path, splats, version=3, antialiased=False):
    def bytes_of(values):
        return np.rint(values).clip(0, 255).astype(np.uint8).tobytes()

    count, turns = len(splats.positions), np.roll(splats.rotations, -1, axis=1)
    if version == 2:
        rotations = bytes_of(turns[:, :3] * np.sign(turns[:, 3:]) * 127.5 + 127.5)
    else:
        is_largest = np.abs(turns).argmax(axis=1)[:, None] == np.arange(4)
        rest = turns[~is_largest].reshape(-1, 3) * np.sign(turns[is_largest])[:, None]
        fields = np.rint(np.abs(rest) * 511 * math.sqrt(2)).astype(int) + 512 * (rest < 0)
        words = (fields << (20, 10, 0)).sum(axis=1) + (is_largest.argmax(axis=1) << 30)
        rotations = words.astype("<u4").tobytes()
    fixed = np.rint(splats.positions * 4096).astype("<i4").view(np.uint8).reshape(-1, 4)
    columns = [
        fixed[:, :3].tobytes(),
        bytes_of(splats.opacities * 255),
        bytes_of((splats.harmonics[:, 0] * 0.15 + 0.5) * 255),
        bytes_of((np.log(splats.scales) + 10) * 16),
        rotations,
        bytes_of(splats.harmonics[:, 1:] * 128 + 128),
    ]
    columns, degree = list(filter(None, columns)), math.isqrt(splats.harmonics.shape[1]) - 1
    header = struct.pack("<4sII3B", b"NGSP", version, count, degree, 12, antialiased)
    if version < 4:
        path.write_bytes(gzip.compress(b"".join([header, b"\0", *columns])))
        return path
    import zstandard

    packed = list(map(zstandard.compress, columns))
    table = np.array([(len(a), len(b)) for a, b in zip(packed, columns, strict=True)], "<u8")
    header += struct.pack("<BI12x", len(columns), 32)
    path.write_bytes(b"".join([header, table.tobytes(), *packed]))
    return path
