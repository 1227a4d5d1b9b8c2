"""Dispatches stay within the device's limit, and buffers go when their work does."""

from dataclasses import replace

import numpy as np
import pytest
from test_lighting_native import camera, lamp, still_life

from meshlet_renderer.native_bridge.errors import LimitError
from meshlet_renderer.native_bridge.layout import constant
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene.settings import Settings
from meshlet_renderer.native_bridge.vulkan.commands import Commands

NOISY = Settings(samples=1, use_denoising=False)


def lit_by(count, **fields):
    return still_life([lamp((x - 3, 4, 2), power=40) for x in range(count)], **fields)


def test_no_dispatch_passes_a_low_limit(device, emulate, renderer, monkeypatch):
    crowd = np.random.default_rng(0).uniform((-90, -5, -90), (90, -3, 90), (33_000, 3))
    scene, limit = lit_by(3, extra=crowd), constant("GROUPS_A_ROW")
    settings = replace(NOISY, passes=("AO",))
    emulate(least_paths=1 << 16, rays_at_once=1 << 11)  # so few that no dispatch needs rows
    with Renderer() as unlimited:
        expected = unlimited.render(scene, camera(), settings)

    indirect, dispatch = [], Commands.dispatch

    def watched(commands, pipeline, groups, *rest, **options):
        if isinstance(groups, tuple) and len(groups) == 2:
            indirect.append((device.buffer(groups[0].size, "readback"), groups[1] // 4))
            commands.copy(groups[0], indirect[-1][0])
        dispatch(commands, pipeline, groups, *rest, **options)

    monkeypatch.setattr(Commands, "dispatch", watched)
    monkeypatch.setattr(device, "max_groups", limit)
    emulate(rays_at_once=1 << 16)
    result = renderer.render(scene, camera(), settings)
    counts = np.array([copy.array(np.uint32)[at : at + 3] for copy, at in indirect])
    for copy, _ in indirect:
        copy.close()
    assert counts.max() <= limit < counts.prod(axis=1).max()
    assert np.array_equal(result.color, expected.color)
    assert np.array_equal(result.passes["AO"], expected.passes["AO"])


def test_a_grid_past_the_limit_is_refused(device):
    kernel = device.pipelines.compute("pyramid.comp")
    with pytest.raises(LimitError, match="workgroups"):
        device.commands().dispatch(kernel, (1, device.max_groups + 1, 1))


def test_ray_buffers_go_with_their_lamps_and_passes(device, emulate, renderer):
    def held(lamps, **fields):
        for _ in range(2):
            renderer.render(lit_by(lamps), camera(), replace(NOISY, **fields))
        blocks = device.memory.blocks
        return sum(it.size - sum(end - start for start, end in it.free) for it in blocks)

    emulate(least_paths=1 << 14)
    before = held(1)
    assert max(held(lamps) for lamps in (2, 3, 4, 8)) > 1.2 * before
    held(1, passes=("AO",))
    assert held(1) <= 1.02 * before
