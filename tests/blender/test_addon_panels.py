"""What the panels would draw, and what their buttons do."""

import csv
import json
import sys
from types import SimpleNamespace

import bpy
import pytest
import support

import meshlet_renderer
from meshlet_renderer.addon import last_frame
from meshlet_renderer.addon.ui import panels, stats_panel, status
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.scene import procedural


class Layout:
    """Stands in for a UILayout, which only a window has. Every section is open."""

    def __init__(self):
        self.properties, self.labels, self.bars = set(), [], []

    def row(self, **_):
        return self

    column = split = box = row

    def panel(self, *_, **__):
        return self, self

    def prop(self, owner, name, **_):
        assert name in owner.bl_rna.properties
        self.properties.add(name)

    template_icon_view = prop

    def label(self, text, **_):
        self.labels.append(text)

    def progress(self, factor, text):
        self.bars.append((self.labels[-1], factor, text))

    def operator(self, name, text="", **_):
        assert getattr(bpy.ops.meshlet, name.removeprefix("meshlet.")).get_rna_type()
        self.labels.append(text)
        return SimpleNamespace()


def drawn(draw):
    layout, region = Layout(), SimpleNamespace(width=300)
    scene, preferences = bpy.context.scene, bpy.context.preferences
    draw(layout, SimpleNamespace(scene=scene, preferences=preferences, region=region))
    return layout


def settings_panel(layout, context):
    owner = SimpleNamespace(layout=layout, split_layout=lambda: layout)
    panels.MESHLET_PT_settings.draw(owner, context)


@pytest.fixture
def monkey():
    last_frame.clear()
    made = support.add_primitive("monkey")
    support.add_primitive("cube", location=(2, 0, -3))
    support.add_camera()
    return made


def test_the_panel_shows_every_setting(scene):
    scene.meshlet.occlusion = "ID_PREPASS"
    assert drawn(settings_panel).properties >= set(type(scene.meshlet).__annotations__)


def test_macos_is_told_why_it_cannot_render(monkeypatch):
    monkeypatch.setattr(status, "health", status.health.__wrapped__)
    status.health("")  # libraries import differently on macOS
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "macOS is not supported" in " ".join(drawn(settings_panel).labels)


def test_bars_show_the_last_frames_counts(monkey):
    assert drawn(stats_panel.draw).labels == ["No frame has been rendered yet"]
    support.render()
    layout, software = (
        drawn(stats_panel.draw),
        meshlet_renderer.last_stats()["triangles"]["software"],
    )
    assert "Triangles:  980" in layout.labels
    assert ("Software", software / 980, f"{software:,}") in layout.bars
    assert [name for name, *_ in layout.bars[-2:]] == ["Suzanne", "Cube"]


def test_clicking_a_costly_object_selects_only_it(monkey):
    bpy.ops.meshlet.select_object(name="Suzanne")
    assert bpy.context.selected_objects == [monkey] == [bpy.context.object]
    assert bpy.ops.meshlet.select_object(name="Deleted") == {"CANCELLED"}
    assert bpy.context.selected_objects == [monkey]


def test_json_holds_the_last_stats(monkey, tmp_path):
    assert not bpy.ops.meshlet.export_json.poll()
    support.render()
    bpy.ops.meshlet.export_json(filepath=str(tmp_path / "stats.json"))
    assert json.loads((tmp_path / "stats.json").read_text()) == meshlet_renderer.last_stats()


def test_csv_has_a_row_for_each_frame_and_names_stay_text(scene, monkey, tmp_path):
    names = {"=1+1": "'=1+1", "007": "'007", "May 5": "'May 5", '頭, "a"\nb': '頭, "a"\nb'}
    for frame, name in enumerate(names, start=3):
        monkey.name = name
        scene.frame_set(frame)
        support.render()
    bpy.ops.meshlet.export_csv(filepath=str(tmp_path / "frames.csv"))
    with (tmp_path / "frames.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["frame"] for row in rows] == ["3", "4", "5", "6"]
    assert [row["costliest.object"] for row in rows] == list(names.values())
    assert {row["triangles.total"] for row in rows} == {"980"}


def test_clear_empties_the_cache_and_nothing_else(cache_folder):
    cache = GeometryCache(cache_folder / "geometry", 1 << 30)
    cache.hierarchy(procedural.bumpy_sphere(120))
    notes = cache_folder / "geometry" / "notes.txt"
    notes.write_text("mine")
    assert cache.size()
    bpy.ops.meshlet.clear_cache()
    assert list(notes.parent.iterdir()) == [notes]
