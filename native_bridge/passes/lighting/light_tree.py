"""A binary tree over lamps and glowing patches, so that drawing one takes a few steps.

See paths/light_choice.glsl, and Conty Estevez and Kulla (2018).
"""

import numpy as np

from ...geometry.model import Floats
from ...geometry.partition import tree_order


def light_tree(spheres: Floats, powers: Floats, first_light: int) -> Floats:
    """(nodes, 3, 4), where node 0 is unused. Leaves name the lights from `first_light` on."""
    count = len(spheres)
    leaves = max(1 << (count - 1).bit_length(), 2)
    rows = np.pad(tree_order(spheres, 2), (0, leaves - count), "edge")
    power = np.pad(powers[rows[:count]] / powers.max(initial=1e-30), (0, leaves - count))
    centre, radius = spheres[rows, :3].astype(np.float64), spheres[rows, 3:].astype(np.float64)
    low, high = centre - radius, centre + radius
    nodes = np.zeros((leaves, 3, 4), np.float32)
    nodes.view(np.uint32)[leaves // 2 :, 2, 2:] = (rows + first_light).reshape(-1, 2)
    while leaves := leaves // 2:
        level = nodes[leaves : 2 * leaves]
        level[:, :2] = np.hstack([centre, radius]).reshape(-1, 2, 4)
        level[:, 2, :2] = power.reshape(-1, 2)
        power = power[::2] + power[1::2]
        low, high = np.minimum(low[::2], low[1::2]), np.maximum(high[::2], high[1::2])
        centre, radius = (low + high) / 2, np.linalg.norm(high - low, axis=1, keepdims=True) / 2
    return nodes
