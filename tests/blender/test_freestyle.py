"""Freestyle's lines, which Blender hands to the engine as a second scene."""

import bpy
import numpy as np
import pytest
import support

import meshlet_renderer

pytestmark = pytest.mark.skipif(not bpy.app.build_options.freestyle, reason="needs Freestyle")


@pytest.fixture
def style(scene):
    support.add_primitive("cube", support.emissive((0, 0, 1)))
    support.add_camera((4, 5, 3))
    scene.render.use_freestyle = True
    style = bpy.context.view_layer.freestyle_settings.linesets.new("Lines").linestyle
    style.color, style.thickness = (1, 0.25, 0), 4
    return style


@pytest.mark.parametrize("alpha", [1, 0.5])
def test_lines_are_as_in_cycles(style, alpha):
    style.alpha = alpha
    ours, theirs = support.render(), support.render("CYCLES")
    assert (ours[..., 0] > 0.15).sum() > 300
    assert support.agreement(ours, theirs) > 0.98


def test_this_engine_draws_the_lines_and_counts_only_the_scene(style, scene, renders):
    scene.meshlet.view, scene.meshlet.xray_alpha = "NORMAL", 0.5
    pixels = support.render()
    assert len(renders) == 2
    assert np.isclose(pixels, (1, 0.25, 0, 1), atol=0.01).all(axis=2).sum() > 300
    assert meshlet_renderer.last_stats()["triangles"]["total"] == 12


@pytest.fixture
def renders(monkeypatch):
    from meshlet_renderer.native_bridge.renderer import Renderer

    calls, render_tiles = [], Renderer.render_tiles
    monkeypatch.setattr(
        Renderer, "render_tiles", lambda *given: calls.append(1) or render_tiles(*given)
    )
    return calls
