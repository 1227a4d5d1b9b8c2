"""The Sky Texture, seen by the camera and as a sun lamp."""

import math

import numpy as np
import pytest
import support
from node_trees import node, wired

from meshlet_renderer.addon.export.lights import world_lights
from meshlet_renderer.addon.export.materials import MaterialExporter

SKIES = {
    "sunset": {"sun_elevation": 0.05, "sun_rotation": 1.0},
    "dusk past the zenith": {"sun_elevation": 3.2, "sun_rotation": -2.0, "ozone_density": 3},
    "hazy mountain": {"altitude": 4000, "air_density": 2, "aerosol_density": 6},
    "single": {"sky_type": "SINGLE_SCATTERING", "sun_elevation": 0.3, "sun_rotation": 0.5},
    "preetham": {"sky_type": "PREETHAM", "sun_direction": (0.48, 0.64, 0.6), "turbidity": 4},
}


def relative_error(ours, theirs):
    return np.abs(ours - theirs)[..., :3].sum() / theirs[..., :3].sum()


def show(scene, color):
    wired(scene.world, node("Background", color, 0.1))
    scene.world.cycles.sampling_method = "NONE"


@pytest.mark.parametrize("name", SKIES)
def test_the_sky_matches_cycles(scene, name):
    show(scene, node("TexSky", sun_disc=False, **SKIES[name]))
    support.add_camera((0, 0, 0), (1, 2, 1), lens=10)
    assert relative_error(support.render(), support.render("CYCLES")) < 0.02


@pytest.mark.parametrize("sky_type", ["MULTIPLE_SCATTERING", "SINGLE_SCATTERING"])
@pytest.mark.parametrize("elevation", [0.05, 0.6])
def test_the_disc_matches_cycles_and_its_lamp_gives_the_same_light(scene, sky_type, elevation):
    settings = {"sun_elevation": elevation, "sun_rotation": 0.7, "sun_size": 0.04}
    sky = node("TexSky", sky_type=sky_type, sun_intensity=2, **settings)
    show(scene, node("VectorMath", sky, (1, 0.5, 2), operation="MULTIPLY"))
    (sun,) = world_lights(MaterialExporter().world(scene.world))
    support.add_camera((0, 0, 0), sun.to_world[:3, 2], lens=36 / 0.07)
    theirs = support.render("CYCLES")
    assert relative_error(support.render(), theirs) < 0.02
    irradiance = theirs[..., :3].sum(axis=(0, 1)) * (0.07 / 96) ** 2
    assert sun.color == pytest.approx(irradiance, abs=0.02 * max(sun.color))
    assert sun.angle == pytest.approx(0.04)
    assert sun.emission is None


def test_a_sun_below_the_horizon_is_no_lamp(scene):
    show(scene, node("TexSky", sun_elevation=math.radians(-2)))
    assert world_lights(MaterialExporter().world(scene.world)) == []
