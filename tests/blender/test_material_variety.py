"""The nodes that tell the copies in a scattered scene apart, against Cycles."""

import numpy as np
import support


def test_random_per_island_matches_cycles():
    shown = support.showing("ShaderNodeNewGeometry", "Random Per Island")
    monkey = support.add_primitive("monkey", shown, size=1, location=(-1.5, 0, 0))
    monkey.modifiers.new("row", "ARRAY").count = 3
    # Triangles that share vertices at random make islands of every size and order.
    rng = np.random.default_rng(1)
    points = rng.uniform((-2, -1.2, 0), (2, -0.5, 0.3), (600, 3))
    order = np.argsort(points[:, 0])
    faces = [order[start + rng.choice(12, 3, False)] for start in rng.integers(588, size=300)]
    support.add_mesh("Shards", points, faces, shown)
    support.add_camera((0, 0, 6))
    assert support.agreement(support.render(), support.render("CYCLES"), 0.002) > 0.97
