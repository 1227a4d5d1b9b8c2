"""The order of a frame's commands, its late readback and its deferred frees."""

from dataclasses import replace

import numpy as np
import pytest
from drawing import PATHS, UNLIT, pixel_camera, sphere_rows, square

from meshlet_renderer.native_bridge.errors import CancelledError
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene.procedural import look_at, make_scene, translations
from meshlet_renderer.native_bridge.vulkan.api import vk
from meshlet_renderer.native_bridge.vulkan.device import Device

DRAFT = {"is_draft": True, "max_peels": 1}


@pytest.fixture(params=["mapped", "staged"])
def own_device(request):
    """A CPU's buffers are all mapped, and a GPU's are written through a staging buffer."""
    with Device() as device:
        device.memory.unified &= request.param == "mapped"
        yield device


def words(value):
    return np.full(1 << 18, value, np.uint32)


def test_a_write_falls_between_the_commands_around_it(own_device):
    device = own_device
    source, before, after = (device.upload(words(1)) for _ in range(3))
    with device.stream() as commands:
        commands.fill(source, 2)
        commands.copy(source, before)
        device.write(source, words(3))
        device.write(source, words(4)[:10], offset=40)
        commands.copy(source, after)
    expected = words(3)
    expected[10:20] = 4
    assert np.array_equal(device.read(before, np.uint32), words(2))
    assert np.array_equal(device.read(after, np.uint32), expected)


def test_a_closed_buffer_lasts_until_its_commands_have_run(own_device):
    device = own_device
    source, target = device.upload(words(5)), device.upload(words(0))
    with device.stream() as commands:
        commands.copy(source, target)
        source.close()
        other = device.upload(words(6))
    assert other.address != source.address
    assert np.array_equal(device.read(target, np.uint32), words(5))
    device.finish()
    assert (
        source.block not in device.memory.blocks
        or device.buffer(source.size).address == source.address
    )


def test_two_submissions_are_in_flight_and_are_read_back_in_order(own_device):
    done, seen = [], []
    with own_device.buffer(256) as buffer, own_device.stream() as commands:
        for part in range(4):
            commands.fill(buffer, part)
            commands.when_done(lambda part=part: done.append(part))
            commands.split()
            seen.append(len(done))
    own_device.finish()
    assert seen == [0, 0, 1, 2]
    assert done == [0, 1, 2, 3]


def test_what_was_recorded_before_cancelling_still_runs(own_device):
    buffer = own_device.upload(words(0))
    with pytest.raises(CancelledError), own_device.stream() as commands:
        commands.fill(buffer, 7)
        raise CancelledError
    assert np.array_equal(own_device.read(buffer, np.uint32), words(7))


def test_a_draft_is_one_submission(renderer, monkeypatch):
    scene, settings = sphere_rows(2, 20), replace(UNLIT, **DRAFT)
    cameras = [look_at((0.01 * step, 0.7, 0), (0, 0.7, 1), 64, 48) for step in range(4)]
    for camera in cameras[:-1]:
        renderer.refine(scene, camera, settings, 0)
    submit, calls = vk.vkQueueSubmit, []
    monkeypatch.setattr(vk, "vkQueueSubmit", lambda *it: calls.append(None) or submit(*it))
    renderer.refine(scene, cameras[-1], settings, 0)
    assert len(calls) == 1


def test_a_draft_that_overran_its_lists_is_never_shown(renderer):
    camera, geometry = pixel_camera(64, 48), square()
    settings = replace(PATHS["split-at-400"], **DRAFT)
    small, large = (make_scene([geometry], translations([0, 0, -1], size)) for size in (3, 200))
    for _ in range(12):  # until the passes for large triangles are left out
        renderer.refine(small, camera, settings, 0)
    draft = renderer.refine(large, camera, settings, 0).color
    with Renderer() as fresh:
        assert np.array_equal(draft, fresh.refine(large, camera, settings, 0).color)
    assert (draft[..., 3] == 1).all()
