"""Debian sid's Blender and Xvfb."""

import os
from collections.abc import Mapping
from pathlib import Path

from .. import debian

CHECKOUT = debian.CHECKOUT
_ROOT = debian.DebianRoot(
    "window",
    "blender,libegl1,libgl1,libgl1-mesa-dri,mesa-vulkan-drivers,python3-cattr,python3-numpy,"
    "python3-pytest,python3-requests,vulkan-validationlayers,xvfb",
)
prepare = _ROOT.prepare


def inside(home: Path, environment: Mapping[str, str] = {}) -> list[str]:
    """What to put before a command. Blender keeps its user's files in `home`."""
    variables = {
        "BLENDER_USER_RESOURCES": str(home / "blender"),
        # Debian builds Blender without the copy that blender.org's has.
        "MESHLET_MESHOPTIMIZER": os.environ["MESHLET_MESHOPTIMIZER"],
    }
    return _ROOT.inside(home, {**variables, **environment})
