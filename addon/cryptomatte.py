"""Cryptomatte: for each pixel, the hashed names of what covers it, ranked by how much.

The format is that of Friedman and Jones's specification, version 1.2.
"""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ..native_bridge.scene.model import Scene
from ..native_bridge.scene.settings import Pass
from .export.sync import SceneSync
from .ui.render_passes import MATTES, enabled_mattes, matte_pass_names

_WORD = 0xFFFFFFFF


def with_matte_ids(
    scene: Scene, sync: SceneSync, depsgraph: bpy.types.Depsgraph, result: bpy.types.RenderResult
) -> Scene:
    """The scene with the IDs that its layer's mattes need. Their names go into the result."""
    layer = depsgraph.view_layer_eval
    ids: dict[str, NDArray[np.uint32]] = {}
    for key in enabled_mattes(layer):
        if key == "MATERIAL_MATTE":
            names, choice = [it.name for it in scene.materials], np.arange(len(scene.materials))
        else:
            names, choice = _object_names(sync)
        if key == "ASSET_MATTE":
            assets = _asset_names(depsgraph)
            names = [assets.get(name, name) for name in names]
        hashes = np.array([name_id(name) for name in names], np.uint32)
        ids[key] = hashes.take(choice)
        _stamp(result, f"{layer.name}.{MATTES[key].name}", (names[it] for it in np.unique(choice)))
    return replace(scene, matte_ids=ids) if ids else scene


def matte_passes(
    key: Pass, slots: NDArray[np.float32], layer: bpy.types.ViewLayer
) -> dict[str, NDArray[np.float32]]:
    """By name, from a pixel's pairs of ID and coverage in any order."""
    pairs = slots.reshape(*slots.shape[:2], -1, 2)
    order = np.argsort(-pairs[..., 1:], axis=2, kind="stable")
    ranked = np.take_along_axis(pairs, order, axis=2).reshape(slots.shape)
    names = matte_pass_names(key, layer)
    return {name: ranked[..., 4 * index : 4 * index + 4] for index, name in enumerate(names)}


def name_id(name: str) -> int:
    """The bits of a float that is neither denormal, infinite nor NaN."""
    bits = _murmur3(name)
    return bits ^ 1 << 23 if bits >> 23 & 0xFF in (0, 0xFF) else bits


def _object_names(sync: SceneSync) -> tuple[list[str], NDArray[Any]]:
    """Names, and which each instance has: that of its own object, not of its instancer."""
    rows = sync.rows()
    names = [*(part.name for part in rows.parts), *(root.own_name for root in rows.roots)]
    is_named = np.array([bool(part.name) for part in rows.parts], np.bool_).take(rows.part)
    return names, np.where(is_named, rows.part, len(rows.parts) + rows.root_of_row)[sync.drawn_rows]


def _asset_names(depsgraph: bpy.types.Depsgraph) -> dict[str, str]:
    """Of each object that has a parent: the name of the topmost."""
    assets = {}
    for block in depsgraph.ids:
        top = block
        while isinstance(top, bpy.types.Object) and top.parent:
            top = top.parent
            assets[block.name] = top.name
    return assets


def _stamp(result: bpy.types.RenderResult, title: str, names: Iterable[str]) -> None:
    manifest = {name: f"{name_id(name):08x}" for name in sorted(names)}
    fields = {
        "name": title,
        "hash": "MurmurHash3_32",
        "conversion": "uint32_to_float32",
        "manifest": json.dumps(manifest, ensure_ascii=False, separators=(",", ":")),
    }
    for field, text in fields.items():
        result.stamp_data_add_field(f"cryptomatte/{f'{_murmur3(title):08x}'[:7]}/{field}", text)


@lru_cache(maxsize=1 << 16)
def _murmur3(name: str) -> int:
    """Appleby's MurmurHash3_x86_32, with a seed of 0."""

    def turned(word: int, bits: int) -> int:
        word &= _WORD
        return (word << bits | word >> (32 - bits)) & _WORD

    data, state = name.encode(errors="surrogateescape"), 0
    for start in range(0, len(data), 4):
        word = int.from_bytes(data[start : start + 4], "little")
        state ^= turned(word * 0xCC9E2D51, 15) * 0x1B873593 & _WORD
        if start + 4 <= len(data):
            state = (turned(state, 13) * 5 + 0xE6546B64) & _WORD
    state ^= len(data)
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
    return state ^ state >> 16
