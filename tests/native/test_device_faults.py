import gc
import threading
from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, pixel_camera, sphere_rows, square

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.errors import (
    CancelledError,
    DeviceLostError,
    LimitError,
    OutOfMemoryError,
    UnsupportedError,
)
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.materials import inputs, plain, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.materials.graph import value
from meshlet_renderer.native_bridge.materials.model import Image, Texture
from meshlet_renderer.native_bridge.passes.lighting.lamps import distant_light
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene.procedural import (
    bumpy_sphere,
    look_at,
    make_scene,
    translations,
)
from meshlet_renderer.native_bridge.scene.settings import Settings
from meshlet_renderer.native_bridge.vulkan import adapters
from meshlet_renderer.native_bridge.vulkan.api import vk
from meshlet_renderer.native_bridge.vulkan.memory import Allocator

CAMERA = look_at((0, 0.7, 0), (0, 0.7, 1), 64, 48)


@pytest.fixture(scope="module")
def scene():
    materials = [plain.principled("Solid"), plain.principled("Veil", alpha=0.5)]
    sun = distant_light(np.array([0.3, 0.5, -1.0]), (1, 1, 1), 3.0, 0.01)
    return sphere_rows(2, 20, materials=materials, material=np.arange(12) % 2, lights=[sun])


@pytest.fixture
def configure():
    before = devices.configuration()
    yield devices.configure
    devices.configure(before.name, before.memory_budget, before.cache_dir)


def ranges_in_use(device):
    gc.collect()
    device.trim()
    blocks = device.memory.blocks
    return sum(block.size - sum(end - start for start, end in block.free) for block in blocks)


def fail_from(monkeypatch, owner, name, call, failure):
    """Lets `call` calls through, then fails. Returns the list of calls made."""
    real, calls = getattr(owner, name), []

    def wrapper(*arguments):
        calls.append(None)
        return failure() if len(calls) > call else real(*arguments)

    monkeypatch.setattr(owner, name, wrapper)
    return calls


def out_of_memory():
    raise OutOfMemoryError("Out of memory: injected.")


def test_every_failed_buffer_frees_all_and_the_next_render_works(device, scene, monkeypatch):
    with Renderer() as renderer:  # a GPU's first frame also calibrates it
        expected = renderer.render(scene, CAMERA, Settings()).color
    with Renderer() as renderer, monkeypatch.context() as patch:
        calls = fail_from(patch, Allocator, "buffer", 10**9, None)
        renderer.render(scene, CAMERA, Settings())
    level = ranges_in_use(device)
    with Renderer() as renderer:
        for call in range(len(calls)):
            with monkeypatch.context() as patch:
                fail_from(patch, Allocator, "buffer", call, out_of_memory)
                with pytest.raises(OutOfMemoryError):
                    renderer.render(scene, CAMERA, Settings())
            assert ranges_in_use(device) == level, call
        assert np.array_equal(renderer.render(scene, CAMERA, Settings()).color, expected)


@pytest.mark.parametrize(
    "function",
    [
        "vkCreateDevice", "vkAllocateMemory", "vkCreateBuffer", "vkMapMemory", "vkCreateFence",
        "vkCreateDescriptorPool", "vkCreateComputePipelines", "vkAllocateCommandBuffers",
        "vkQueueSubmit",
    ],
)  # fmt: skip
def test_a_driver_out_of_memory_is_named_and_survived(renderer, scene, monkeypatch, function):
    expected = renderer.render(scene, CAMERA, UNLIT).color
    devices.close_shared()
    with monkeypatch.context() as patch:
        fail_from(patch, vk, function, 0, lambda: vk.VK_ERROR_OUT_OF_DEVICE_MEMORY)
        with pytest.raises(OutOfMemoryError, match="Out of memory"):
            renderer.render(scene, CAMERA, UNLIT)
    assert np.array_equal(renderer.render(scene, CAMERA, UNLIT).color, expected)


@pytest.mark.parametrize("call", [0, 1])
def test_a_lost_device_is_replaced_for_every_renderer(
    new_device, renderer, scene, monkeypatch, call
):
    with Renderer() as other:
        expected = other.render(scene, CAMERA, UNLIT).color
        lost = devices.shared()
        with monkeypatch.context() as patch:
            fail_from(patch, vk, "vkQueueSubmit", call, lambda: vk.VK_ERROR_DEVICE_LOST)
            with pytest.raises(DeviceLostError, match="reset the device"):
                renderer.render(scene, CAMERA, UNLIT)
        for each in renderer, other:
            assert np.array_equal(each.render(scene, CAMERA, UNLIT).color, expected)
    assert devices.shared() is not lost
    assert not lost.memory.blocks


def test_a_short_budget_draws_the_same_picture_in_tiles(renderer, scene, configure):
    camera, settings = look_at((0, 0.7, 0), (0, 0.7, 1), 800, 600), replace(UNLIT, layers=32)
    whole = renderer.render(scene, camera, settings)
    configure(memory_budget=64 << 20)
    tiled = renderer.render(scene, camera, settings)
    assert whole.stats["tiles"] == 1 < tiled.stats["tiles"]
    assert tiled.stats["memory_bytes"] <= 64 << 20
    assert (abs(tiled.color - whole.color).max(axis=-1) > 1e-2).mean() < 2e-4
    preview = renderer.refine(scene, camera, settings, 0)
    assert np.allclose(preview.color, whole.color, atol=2e-3)


def test_geometry_over_the_budget_is_streamed_at_full_detail(renderer, configure):
    copies = [build_geometry(bumpy_sphere(500)) for _ in range(16)]
    offsets = [(2.1 * (index % 4) - 3, 2.1 * (index // 4) - 2.5, 9) for index in range(16)]
    sun = distant_light(np.array([0.3, 0.5, -1.0]), (1, 1, 1), 3.0, 0.01)
    scene = make_scene(copies, translations(offsets), geometry=np.arange(16), lights=[sun])
    settings, budget = Settings(use_shadows=False, use_ambient_occlusion=False), 48 << 20
    assert 16 * copies[0].nbytes > 1.5 * budget
    whole = renderer.render(scene, CAMERA, settings)
    configure(memory_budget=budget)
    streamed = renderer.render(scene, CAMERA, settings)
    assert whole.stats["streamed_bytes"] == 0 < streamed.stats["streamed_bytes"]
    assert streamed.stats["memory_bytes"] <= budget
    assert np.array_equal(streamed.color, whole.color)

    image = Image(np.full((2048, 2560, 4), 255, np.uint8), srgb=True, opaque=True)
    color, _ = inputs.sample(Texture(image), inputs.uv())
    surface = shaders.Principled(inputs.normal(), inputs.normal(), color, value(0.5))
    textured = replace(scene, materials=[build_material("Large", surface.shader())])
    crowded_out = renderer.render(textured, CAMERA, Settings())
    assert crowded_out.stats["streamed_bytes"] > streamed.stats["streamed_bytes"]
    assert crowded_out.stats["triangles"]["total"] == whole.stats["triangles"]["total"]
    assert crowded_out.stats["culled_triangles"]["lod"] == 0


def test_a_frame_wider_than_the_rasterizer_is_tiled(renderer):
    scene = make_scene([square()], translations([(8000, 1, -1), (16380, 2, -1)], [300, 3]))
    alpha = renderer.render(scene, pixel_camera(16384, 6), UNLIT).color[..., 3]
    expected = np.zeros_like(alpha)
    expected[1:, 8000:8300] = expected[2:5, 16380:16383] = 1
    assert np.array_equal(alpha, expected)


def test_limits_are_named(renderer, scene, configure):
    with pytest.raises(LimitError, match="65,536 pixels"):
        renderer.render(scene, pixel_camera(70_000, 8), UNLIT)
    configure(name="No such card")
    with pytest.raises(UnsupportedError, match="No such card"):
        renderer.render(scene, CAMERA, UNLIT)


def test_a_missing_feature_is_named(renderer, scene, monkeypatch):
    devices.close_shared()
    features = {**adapters.REQUIRED_FEATURES}
    monkeypatch.setitem(
        adapters.REQUIRED_FEATURES,
        "VkPhysicalDeviceVulkan13Features",
        (*features["VkPhysicalDeviceVulkan13Features"], "textureCompressionASTC_HDR"),
    )
    with pytest.raises(UnsupportedError, match=r"lacks textureCompressionASTC_HDR.*driver"):
        renderer.render(scene, CAMERA, UNLIT)


def test_cancelling_stops_between_samples_and_the_next_render_works(renderer, scene):
    settings, seen = replace(UNLIT, samples=8), []
    expected = renderer.render(scene, CAMERA, settings).color
    with pytest.raises(CancelledError):
        renderer.render(scene, CAMERA, settings, lambda done: seen.append(done) or done < 0.3)
    assert seen == sorted(seen)
    assert seen[-1] == 3 / 8
    assert np.array_equal(renderer.render(scene, CAMERA, settings).color, expected)


def test_renderers_share_geometry_and_free_it_with_the_last(device):
    geometry = build_geometry(bumpy_sphere(400))
    scene = make_scene([geometry], translations([0, 0, 4]))
    with Renderer() as warm:
        warm.render(scene, CAMERA, UNLIT)
    levels = [ranges_in_use(device)]
    with Renderer() as first, Renderer() as second:
        for renderer in first, second:
            renderer.render(scene, CAMERA, UNLIT)
            levels.append(ranges_in_use(device))
    assert (levels[1] - levels[0]) - (levels[2] - levels[1]) >= geometry.nbytes
    assert ranges_in_use(device) == levels[0]


def test_two_threads_render_at_once(renderer, scene):
    expected, pictures = renderer.render(scene, CAMERA, Settings(samples=3)).color, []

    def work():
        with Renderer() as own:
            pictures.extend(own.render(scene, CAMERA, Settings(samples=3)).color for _ in range(3))

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [np.array_equal(picture, expected) for picture in pictures] == [True] * 6
