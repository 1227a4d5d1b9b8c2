"""The driver's ray tracing gives the picture that our own trees give."""

import bpy
import numpy as np
import pytest
import support
from node_cases import random_pixels
from node_trees import image, material, node
from test_points_and_hair import add_cloud, add_hair

import meshlet_renderer

SITE = np.array([500_000.0, 4_000_000.0, 0.0])


def test_both_agree_with_cut_outs_points_hair_a_section_and_linking_on_a_map(scene, device):
    if not device.report.ray_tracing:
        pytest.skip("this driver has no ray tracing")
    grey, texture = support.principled(), node("TexImage", image=image("leaf", random_pixels()))
    support.add_plane(grey, 16, location=(0, 0, -1.5))
    sun = support.add_light("SUN", (1, -1, 4), energy=3, angle=0)
    things = {
        "cut-out": support.add_plane(material(node("BsdfPrincipled", Alpha=texture["Alpha"]))),
        "points": add_cloud(grey, 40),
        "hair": add_hair(grey),
        "cut": support.add_primitive("uv_sphere", grey),
        "shadowless": support.add_primitive("monkey", grey),
    }
    for made, place in zip(
        things.values(), [(-3, 2), (0, 2), (3, 2), (-2, -1), (2, -1)], strict=True
    ):
        made.location = *place, 0
    scene.meshlet.section = support.add_primitive("cube", location=(7.5, 0, 0))
    scene.meshlet.section.scale = 10, 10, 10
    blockers = sun.light_linking.blocker_collection = bpy.data.collections.new("Blockers")
    blockers.objects.link(things["shadowless"])
    blockers.collection_objects[0].light_linking.link_state = "EXCLUDE"
    things["cut-out"].location.x = -1.75
    support.add_camera((0, -9, 7), lens=35)
    for made in scene.objects:
        made.location = SITE + made.location
    support.set_world((0.2, 0.2, 0.2))
    scene.meshlet.bounces, scene.meshlet.use_denoising = 1, False

    pictures = {}
    for scene.meshlet.tracer in "COMPUTE", "HARDWARE":
        pictures[scene.meshlet.tracer] = support.render()
        assert meshlet_renderer.last_stats()["tracer"] == scene.meshlet.tracer
    assert support.agreement(*pictures.values(), 0.03) > 0.99
