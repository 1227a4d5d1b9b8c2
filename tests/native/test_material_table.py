"""Programs and images on the device, without Blender."""

import random
from dataclasses import replace

import numpy as np
import pytest

from meshlet_renderer.native_bridge.errors import LimitError, OutOfMemoryError
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.geometry.model import DEFAULT_UV, Attribute, Mesh
from meshlet_renderer.native_bridge.layout import constant, struct
from meshlet_renderer.native_bridge.materials import functions, inputs, plain, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.materials.graph import value, vector
from meshlet_renderer.native_bridge.materials.model import Image, Texture
from meshlet_renderer.native_bridge.materials.rewrite import derivative
from meshlet_renderer.native_bridge.materials.variants import constants_for
from meshlet_renderer.native_bridge.resident.material_table import MaterialTable
from meshlet_renderer.native_bridge.resident.textures import ImageStore
from meshlet_renderer.native_bridge.scene import procedural
from meshlet_renderer.native_bridge.scene.settings import Settings

SIZE = 16
CAMERA = procedural.look_at(
    (0.5, 0.5, 2), (0.5, 0.5, 0), SIZE, SIZE, half_width=0.5, orthographic=True
)
V, U = (np.indices((SIZE, SIZE)) + 0.5) / SIZE


def _scene(*colors):
    corners = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], np.float32)
    uv = {DEFAULT_UV: Attribute("POINT", corners[:, :2].copy())}
    square = Mesh(corners, np.array([(0, 1, 2), (0, 2, 3)], np.uint32), attributes=uv)
    materials = [build_material("Shown", shaders.emission(color)) for color in colors]
    return procedural.make_scene([build_geometry(square)], materials=materials)


def _shown(renderer, color):
    return renderer.render(_scene(color), CAMERA, Settings()).color[..., :3].astype(float)


def _textured(image, **options):
    return inputs.sample(Texture(image, **options), inputs.uv())[0]


def _image(width=4, height=4, level=128):
    return Image(np.full((height, width, 4), level, np.uint8))


# Each operation as a Value and in NumPy. All are smooth or continuous between 0.2 and 2.
OPERATIONS = [
    (lambda a, b: a * b, np.multiply),
    (lambda a, b: a + b, np.add),
    (lambda a, b: 3 - a - b * 0.5, lambda a, b: 3 - a - b * 0.5),
    (lambda a, b: a / b, np.divide),
    (lambda a, b: functions.mix(a, 1.0, b), lambda a, b: a + (1 - a) * b),
    (lambda a, b: functions.power(a, 1.5) + functions.sqrt(b), lambda a, b: a**1.5 + b**0.5),
    (lambda a, b: functions.sin(a) * functions.cos(b), lambda a, b: np.sin(a) * np.cos(b)),
    (functions.atan2, np.arctan2),
    (functions.maximum, np.maximum),
]


def _random_expression(seed):
    """The same function of the UVs, as a Value and as Python."""
    rng = random.Random(seed)
    steps = [(rng.choice(OPERATIONS), rng.randrange(n), n - 1) for n in range(3, 15)]

    def evaluate(u, v, side, clamp):
        pool = [0.7, u + 0.5, v + 0.5]
        for operation, first, second in steps:
            pool.append(clamp(operation[side](pool[second], pool[first]) * 0.6 + 0.3, 0.2, 2.0))
        return pool[-1]

    u, v, _ = inputs.uv()
    return evaluate(u, v, 0, functions.clamp), lambda u, v: evaluate(u, v, 1, np.clip)


@pytest.mark.parametrize("seed", range(20))
def test_values_and_their_derivatives_match_numpy(renderer, seed):
    expression, reference = _random_expression(seed)
    slopes = [derivative(expression, axis) * (SIZE / 8) + 1 for axis in (0, 1)]
    step = 1e-6
    differences = [reference(U + step, V), reference(U, V + step)] - reference(U, V)
    expected = np.dstack([reference(U, V), *(differences / step / 8 + 1)])
    assert _shown(renderer, vector(expression, *slopes)) == pytest.approx(expected, abs=0.004)


def _all_live_at_once(count):
    """Terms that are all read by a first sum, and again by a second that depends on it."""
    terms = [functions.sin(inputs.uv()[0] * (index + 1)) for index in range(count)]
    total = sum(terms[1:], terms[0]) / count
    return sum((term * total for term in terms), value(0.0)) / count


def test_a_program_may_use_hundreds_of_registers(renderer):
    expected = np.mean([np.sin(U * (index + 1)) for index in range(240)], axis=0) ** 2
    assert _shown(renderer, _all_live_at_once(240))[..., 0] == pytest.approx(expected, abs=0.002)


def test_too_many_registers_is_a_named_limit():
    with pytest.raises(LimitError, match="255 values"):
        _scene(_all_live_at_once(300))


def test_a_long_chain_reuses_its_registers():
    color = inputs.uv()
    for index in range(500):
        color = functions.mix(color, _textured(_image(1, 1)) * index, 0.5)
    assert _scene(color).materials[0].program.registers <= 16


def test_a_record_fits_its_stride():
    assert struct("MaterialRecord").itemsize <= constant("MATERIAL_RECORD_BYTES")
    assert struct("MaterialHeader").itemsize == constant("MATERIAL_HEADER_BYTES")


def test_tables_share_images_and_free_them(device):
    store, image = device.singleton(ImageStore), _image(512, 512)
    before = len(store)
    with MaterialTable(device) as first, MaterialTable(device) as second:
        first.update(_scene(_textured(image)))
        held = device.memory.held
        second.update(_scene(_textured(image, extension="MIRROR"), _textured(image)))
        assert (len(store), device.memory.held) == (before + 1, held)
        first.update(_scene(value(1.0)))
        assert len(store) == before + 1
    assert len(store) == before
    assert device.memory.held <= held - image.pixels.nbytes


def test_an_unchanged_scene_is_not_uploaded_again(device):
    scene = _scene(_textured(_image()))
    with MaterialTable(device) as table:
        table.update(scene)
        address = table.address
        table.update(replace(scene, materials=list(scene.materials)))
        assert table.address == address


def test_common_edits_need_no_other_pipeline(device):
    def constants(*materials):
        with MaterialTable(device) as table:
            table.update(replace(_scene(value(1.0)), materials=list(materials)))
            return table.constants

    grey, (textured, waved) = (
        plain.principled("Grey"),
        _scene(_textured(_image()), functions.sin(inputs.position())).materials,
    )
    assert constants(grey) == constants(plain.principled("Gold", metallic=1, emission=(1, 0, 0)))
    assert constants(grey, textured) == constants(grey, waved)


def test_only_a_scene_that_is_lit_from_behind_has_that_lobe_and_it_brings_no_other():
    def lobes(*materials):
        programs = [material.program for material in materials]
        return constants_for(plain.world((0, 0, 0)).program, programs, [], False)["SCENE_LOBES"]

    grey, glass = plain.principled("Grey"), plain.principled("Glass", transmission=1)
    leaf = build_material("Leaf", shaders.translucent(value(0.5), inputs.normal()))
    assert not lobes(grey, glass) & constant("LOBE_TRANSLUCENT")
    assert lobes(grey, leaf) == lobes(grey) | constant("LOBE_TRANSLUCENT")


def test_an_image_past_the_device_limit_is_halved(renderer, device):
    width = device.limits.maxImageDimension2D * 2 + 2
    ramp = np.linspace(0, 255, width).round().astype(np.uint8).reshape(1, width, 1)
    shown = _shown(renderer, _textured(Image(ramp.repeat(2, axis=0)), extension="EXTEND"))
    assert shown[..., 1] == pytest.approx(U, abs=0.02)


def test_an_image_that_finds_no_memory_leaves_nothing_behind(device, monkeypatch):
    store = device.singleton(ImageStore)
    with MaterialTable(device) as table:
        table.update(_scene(value(1.0)))
        images, held = len(store), device.memory.held
        scene = _scene(_textured(_image(4096, 2048)))
        with monkeypatch.context() as patch:
            patch.setattr(device.memory, "budget", held + 1000)
            with pytest.raises(OutOfMemoryError):
                table.update(scene)
        assert len(store) == images and device.memory.held <= held
        table.update(scene)
        assert len(store) == images + 1


def test_too_many_textures_is_a_named_limit(device, monkeypatch):
    monkeypatch.setattr(device.report, "max_textures", 2)
    with MaterialTable(device) as table, pytest.raises(LimitError, match="limit of 2 textures"):
        table.update(_scene(*(_textured(_image()) for _ in range(3))))
