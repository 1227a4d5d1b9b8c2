"""The nodes that tell the copies in a scattered scene apart, against Cycles."""

import numpy as np
import pytest
import support
from node_trees import Sheet, glowing, material, node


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


@pytest.mark.parametrize(
    "outputs",
    [
        ("Index", "Random", "Age"),
        ("Lifetime", "Size", "Location"),
        ("Velocity", "Angular Velocity"),
    ],
    ids=str,
)
def test_particle_info_matches_cycles(scene, outputs):
    total = node("CombineXYZ")
    for output, weights in zip(outputs, np.eye(3) + 0.1, strict=False):
        total = node(
            "VectorMath", node("ParticleInfo")[output], weights, total, operation="MULTIPLY_ADD"
        )
    pebble = support.add_primitive("cube", material(glowing(total)), size=0.5, location=(2, 0, 0))
    settings = (
        support.add_plane(size=3).modifiers.new("", "PARTICLE_SYSTEM").particle_system.settings
    )
    settings.count, settings.frame_end, settings.lifetime_random = 40, 8, 0.5
    settings.render_type, settings.instance_object = "OBJECT", pebble
    settings.particle_size, settings.size_random, settings.normal_factor = 0.8, 0.5, 6
    settings.use_rotations = settings.use_dynamic_rotation = True
    settings.angular_velocity_factor = 2
    scene.objects["Plane"].show_instancer_for_render = False
    for frame in range(1, 7):
        scene.frame_set(frame)
    support.add_camera((0, 0, 7))
    assert support.agreement(support.render(), support.render("CYCLES"), 0.002) > 0.97


def test_varying_temperatures_and_wavelengths_have_the_colours_of_cycles():
    across = node("SeparateXYZ", node("TexCoord")["UV"])
    hot = node("Blackbody", node("MapRange", across, 0, 1, 1800, 13000))
    rainbow = node("Wavelength", node("MapRange", across, 0, 1, 350, 800))
    materials = [material(glowing(it), it.kind) for it in (hot, rainbow)]
    assert Sheet(materials, 32).differences(tolerance=0.03) == {}
