"""The nodes of a lamp, as a program that scales the light of each point sampled on it.

They are read as those of a surface, and what they ask of that surface is then answered from the
lamp: see evaluateLamp in shaders/include/material.glsl.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ..geometry.model import DEFAULT_UV
from . import inputs, shaders
from .build import build_material
from .functions import acos, atan2, inverted, normalize, transform
from .graph import HUGE, Node, Value, call, value, vector
from .model import Material, Sun
from .rewrite import answered


class LampShape(NamedTuple):
    """As much of it as nodes can see."""

    kind: str
    is_sphere: bool = False  # else a point or a spot is a disc that faces what it lights
    size: tuple[float, float] = (1.0, 1.0)
    angle: float = math.pi / 4  # across a spot's cone, or a sun


def build_lamp(name: str, emission: Value, shape: LampShape) -> Material:
    """Its light is its program's result times its `emission_scale`, or its `constant_emission`."""
    emission = answered(emission, _answers(shape))
    scale = 1.0 if emission.is_constant else _typical(emission)
    made = build_material(name, shaders.emission(emission / scale), is_world=True)
    return replace(made, emission_scale=scale)


def build_sun(name: str, lit: Value, unlit: Value, direction: Value, angle: float) -> Sun:
    """From a world's radiance with a sun's disc, and without."""
    ray = {"DIRECTIONS": [-direction] * 3}
    lit, unlit = (answered(it, lambda source: ray.get(source.op)) for it in (lit, unlit))
    irradiance = (lit - unlit) * (math.pi * math.sin(angle / 2) ** 2)
    light = build_lamp(name, irradiance, LampShape("SUN", angle=angle))
    return Sun(cast(tuple[float, float, float], direction.xyz), angle, light)


def _answers(shape: LampShape) -> Callable[[Node], list[Value] | None]:
    """What a lamp cannot answer is 0."""
    *axes, center, point, (distance, _, _), _, _ = inputs.given()
    incoming, camera = inputs.incoming(), call("CAMERA")
    if shape.kind == "SUN":  # Cycles takes the ray's direction for its position
        point, distance = incoming - camera[3], value(HUGE)
    to_lamp = inverted([*axes, center])
    local, heading = transform(to_lamp, point), transform(to_lamp[:3], incoming)
    normal = normalize(point - center) if shape.is_sphere else incoming
    position = point + camera[3]
    if shape.kind == "AREA":
        normal, uv = -normalize(axes[2]), local / vector(*shape.size, 0) + 0.5
    elif shape.kind == "POINT":
        x, y, z = normalize(transform(to_lamp[:3], normal))
        uv = vector(0.5 - atan2(x, y) / math.tau, 1 - acos(z) / math.pi, 0)
    else:
        uv = 0.5 - heading / heading[2] * (0.5 / math.tan(max(shape.angle, 1e-6) / 2))
    zero, uv = value(0.0), uv * value((1, 1, 0))
    known: dict[str, list[Value]] = {op: [] for op in inputs.OPERATIONS} | {
        "DIRECTIONS": [normal, normal, incoming],
        "CAMERA": camera,
        "PATH": [vector(distance, 1, 0)],
        "POSITION": [position, zero, zero, point],
        "OBJECT_POSITION": [local],
        "WEIGHTS": [uv],
        "TRANSFORM": [*axes, center + camera[3]],
        "TEXTURE_SPACE": [value(1.0)],
    }
    return lambda source: [uv] if source.payload == DEFAULT_UV else known.get(source.op)


def _typical(emission: Value) -> float:
    """A rough magnitude, by which lamps are weighed against each other when one is picked."""
    placed = [[value(it) for it in np.eye(4, 3).tolist()], [value(0.0), value(2.0)]]

    def seen_from(direction: Value) -> float:
        def answer(source: Node) -> list[Value]:
            if source.op == "GIVEN":  # at the origin, two metres away
                return placed[cast(int, source.payload)]
            return [direction] * 3 if source.op == "DIRECTIONS" else [value(0.5)] * 4

        return max(abs(cast(float, lane)) for lane in answered(emission, answer).lanes)

    mean = sum(seen_from(axis * side) for axis in placed[0][:3] for side in (-1, 1)) / 6
    return mean if 1e-6 < mean < 1e12 else 1.0
