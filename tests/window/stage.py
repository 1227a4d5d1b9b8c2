"""Runs inside Blender, after tools/window/controls.py and tests/blender/support.py."""
# ruff: noqa: F821

import math
import threading

import bpy
import numpy as np

RED, GREEN, BLUE = (1, 0, 0), (0, 1, 0), (0, 0, 1)


def set_stage():
    preferences, scene = bpy.context.preferences, bpy.context.scene
    preferences.system.use_region_overlap = False
    preferences.view.ui_scale = 1
    preferences.inputs.mouse_double_click_time = 1
    scene.render.dither_intensity = 0
    scene.meshlet.viewport_samples = 1
    space().show_region_toolbar = space().show_region_tool_header = space().show_gizmo = False
    space().overlay.show_overlays = space().overlay.show_text = False
    space().shading.type = "RENDERED"
    look((0, -10, 0))


def add_card(name, color, location=(0, 0, 0), size=2.0):
    """A glowing square that faces -y."""
    facing = (math.pi / 2, 0, 0)
    return add_plane(emissive(color), size, name, location=location, rotation_euler=facing)


def add_ballast():
    """Enough instances, far out of sight, to make the scene a heavy one."""
    add_instancer("Ballast", add_card("Grain", RED), np.full((2500, 3), -5000.0))


def click(pixel, **modifiers):
    press("LEFTMOUSE", pixel, **modifiers)


def watch_meshes_skipped():
    """A list that gains, for each region drawn, whether Blender's overlays left meshes out."""
    skipped, suspension = [], module("addon.viewport.suspension")
    types = bpy.types.SpaceView3D
    note = lambda: skipped.append(suspension.skipped_meshes())  # noqa: E731
    handle = types.draw_handler_add(note, (), "WINDOW", "POST_VIEW")
    stop = lambda *_: types.draw_handler_remove(handle, "WINDOW")  # noqa: E731
    bpy.app.handlers.load_pre.append(stop)
    return skipped


def displayed_render(folder):
    """F12, as the bytes that Blender shows or saves for it."""
    bpy.ops.render.render()
    bpy.data.images["Render Result"].save_render(f"{folder}/render.png")
    return np.rint(read_image(f"{folder}/render.png")[..., :3] * 255).astype(int)


def edit_at_random(random):
    """One edit, as an undo step, or an undo or a redo."""
    meshes = sorted((it for it in bpy.data.objects if it.type == "MESH"), key=lambda it: it.name)
    chosen = meshes[random.integers(len(meshes))]
    kinds = "move copy delete hide recolor deform subdivide modifier parent scatter undo undo redo"
    kind = random.choice(kinds.split())
    if kind in ("undo", "redo"):
        if getattr(bpy.ops.ed, kind).poll():
            getattr(bpy.ops.ed, kind)()
        return str(kind)
    other = meshes[random.integers(len(meshes))]
    if kind == "move":
        chosen.location, chosen.rotation_euler = random.uniform(-3, 3, (2, 3))
    elif kind == "copy":
        add_object("Copy", chosen.data, random.uniform(-3, 3, 3))
    elif kind == "delete" and len(meshes) > 3:
        bpy.data.objects.remove(chosen)
    elif kind == "hide":
        chosen.hide_set(not chosen.hide_get())
    elif kind == "recolor":
        chosen.active_material = emissive(random.random(3))
    elif kind == "deform":
        chosen.data.vertices[0].co = random.uniform(-2, 2, 3)
    elif kind == "subdivide" and chosen.visible_get():
        bpy.context.view_layer.objects.active = chosen
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.mesh.subdivide(fractal=3)
        bpy.ops.object.mode_set(mode="OBJECT")
    elif kind == "modifier":
        chosen.modifiers.new("Array", "ARRAY")
    elif kind == "parent" and other != chosen and other.parent is None and not chosen.children:
        chosen.parent = other
    elif kind == "scatter":
        add_instancer("Scatter", add_card("Leaf", BLUE, size=0.5), random.uniform(-3, 3, (5, 3)))
    bpy.ops.ed.undo_push(message=kind)
    return str(kind)


def painter_count():
    return sum(thread.name == "Meshlet viewport" for thread in threading.enumerate())


def nothing_is_left_hidden():
    """Of the switches that Fast Overlays turns, on the user's objects and on evaluated ones."""
    layer = bpy.context.view_layer
    evaluated = [it for it in layer.depsgraph.view_layer_eval.objects if it.is_evaluated]
    card = bpy.data.objects.get("Card")
    same = all(it.hide_viewport == it.original.hide_viewport for it in evaluated)
    return same and not (card and card.hide_viewport)
