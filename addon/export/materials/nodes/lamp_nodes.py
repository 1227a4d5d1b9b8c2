"""Nodes that shape the light of a lamp."""

import math
from pathlib import Path

import bpy

from .....native_bridge.materials import inputs
from .....native_bridge.materials.functions import acos, atan2, if_less, normalize
from .....native_bridge.materials.graph import HUGE, Value, call, value, vector
from .....native_bridge.materials.ies import InvalidProfileError, Profile, read_profile
from .....native_bridge.materials.model import Texture
from .. import spaces
from ..tree import NodeView, handles

_WITHOUT_PROFILE = 100.0  # as in Cycles


@handles("LIGHT_FALLOFF")
def _light_falloff(view: NodeView) -> Value:
    """Light falls off by the square of the distance anyway, so the other laws multiply by it."""
    strength, distance = view["Strength"], inputs.ray_length()
    if view.reader.is_world:
        return strength
    squared = distance * distance
    law = {"Quadratic": value(1.0), "Linear": distance, "Constant": squared}[view.wanted]
    softened = if_less(0.0, view["Smooth"], squared / (view["Smooth"] + squared), 1.0)
    return strength * if_less(distance, HUGE, law * softened, 1.0)  # a sun has no falloff


@handles("TEX_IES")
def _ies(view: NodeView) -> Value:
    profile = _profile(view)
    if profile is None:
        return view["Strength"] * _WITHOUT_PROFILE
    space = "WORLD" if view.reader.is_world else "OBJECT"
    x, y, z = normalize(view.linked("Vector") or spaces.normal_from_world(space, inputs.incoming()))
    height, width, _ = profile.image.pixels.shape
    size = vector(width, height, 1)
    at = (vector(atan2(x, y) / math.tau + 0.5, acos(-z) / math.pi, 0) * (size - 1) + 0.5) / size
    texture = Texture(profile.image, extension="EXTEND")
    return call("IMAGE", at, 0.0, 0.0, payload=texture)[0][0] * profile.peak * view["Strength"]


def _profile(view: NodeView) -> Profile | None:
    node = view.node
    internal = node.mode == "INTERNAL"
    if not (node.ies if internal else node.filepath):
        view.report("has no profile")
        return None
    name = node.ies.name if internal else node.filepath
    try:
        if internal:
            return read_profile(node.ies.as_string())
        path = Path(bpy.path.abspath(node.filepath, library=view.reader.library))
        return read_profile(path.read_text("latin-1"))
    except OSError as error:
        view.report(f"cannot read '{name}': {error.strerror}")
    except InvalidProfileError as error:
        view.report(f"cannot use '{name}', which {error}")
    return None
