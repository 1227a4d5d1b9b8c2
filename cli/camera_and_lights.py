"""Gives a scene the camera and the lights that its file lacks."""

import argparse
import math
from typing import Any

import bpy
from bpy_extras.anim_utils import action_get_channelbag_for_slot
from mathutils import Matrix

from ..addon.export.instances.instancers import enabled_collections
from . import default_look, framing
from .frames import chosen_frames
from .loading import by_name, no_geometry

# Azimuth from the camera and elevation, in degrees; strength; colour; whether it casts shadows
_STUDIO = {
    "Key": (-40, 45, 2.7, (1.0, 0.96, 0.9), True),
    "Fill": (55, 10, 0.4, (0.85, 0.92, 1.0), False),
    "Rim": (160, 35, 1.1, (1.0, 1.0, 1.0), False),
}


def add_object(scene: bpy.types.Scene, data: Any, name: str = "") -> bpy.types.Object:
    made = bpy.data.objects.new(name or data.name, data)
    scene.collection.objects.link(made)
    return made


def gradient_world(stops: dict[float, tuple[float, float, float]]) -> bpy.types.World:
    """A world whose colour runs from straight down, at 0, to straight up, at 1."""
    world = bpy.data.worlds.new("Gradient")
    nodes, links = world.node_tree.nodes, world.node_tree.links
    direction = nodes.new("ShaderNodeTexCoord")
    axes = nodes.new("ShaderNodeSeparateXYZ")
    height = nodes.new("ShaderNodeMath")
    height.operation = "MULTIPLY_ADD"
    height.inputs[1].default_value = height.inputs[2].default_value = 0.5
    ramp = nodes.new("ShaderNodeValToRGB")
    for position, color in stops.items():
        elements = ramp.color_ramp.elements
        found = next((each for each in elements if each.position == position), None)
        (found or elements.new(position)).color = (*color, 1)
    background = next(node for node in nodes if node.type == "BACKGROUND")
    links.new(direction.outputs["Generated"], axes.inputs[0])
    links.new(axes.outputs["Z"], height.inputs[0])
    links.new(height.outputs[0], ramp.inputs[0])
    links.new(ramp.outputs["Color"], background.inputs["Color"])
    return world


def add_sun(
    scene: bpy.types.Scene,
    name: str,
    azimuth: float,
    elevation: float,
    parent: bpy.types.Object | None = None,
) -> bpy.types.Light:
    sun = add_object(scene, bpy.data.lights.new(name, "SUN"))
    sun.parent, sun.rotation_euler = parent, framing.facing(azimuth, elevation)
    return sun.data


def _light(scene: bpy.types.Scene, pivot: bpy.types.Object | None) -> None:
    """The suns turn with `pivot`."""
    for made in bpy.data.objects:
        if made.type == "LIGHT":
            made.hide_render = True
            made.data.animation_data_clear()
            made.data.energy = 0  # animation may show the object again
    for layer in scene.view_layers:
        layer.world_override = None
    bpy.context.view_layer.update()
    right = scene.camera.matrix_world.col[0]
    behind_camera = math.degrees(math.atan2(right.y, right.x))
    for name, (azimuth, elevation, strength, color, casts) in _STUDIO.items():
        sun = add_sun(scene, name, behind_camera + azimuth, elevation, pivot)
        sun.energy, sun.color, sun.use_shadow = strength, color, casts
    scene.world = gradient_world(
        {0.0: (0.03, 0.032, 0.038), 0.5: (0.07, 0.075, 0.09), 1.0: (0.5, 0.52, 0.56)}
    )


def _emits(tree: bpy.types.NodeTree | None, floor: float) -> bool:
    """Whether a node may give off more light than `floor`. What is linked is taken to."""
    for node in tree.nodes if tree else ():
        if not any(output.is_linked for output in node.outputs):
            continue
        if node.type == "GROUP" and _emits(node.node_tree, floor):
            return True
        if node.type in ("BACKGROUND", "EMISSION", "BSDF_PRINCIPLED"):
            prefix = "Emission " if node.type == "BSDF_PRINCIPLED" else ""
            color, strength = node.inputs[f"{prefix}Color"], node.inputs[f"{prefix}Strength"]
            brightness = 1.0 if color.is_linked else max(color.default_value[:3])
            if brightness * (1.0 if strength.is_linked else strength.default_value) > floor:
                return True
    return False


def _has_lamp(scene: bpy.types.Scene) -> bool:
    """Errs toward yes: evaluating the scene to be sure could take as long as its render."""
    lamps = {
        made
        for made in bpy.data.objects
        if made.type == "LIGHT" and (not made.hide_render or made.animation_data)
    }
    if not lamps:
        return False
    shown = scene
    while shown:
        for layer in shown.view_layers:
            enabled = enabled_collections(layer.layer_collection, final=True)
            if layer.use and any(not lamps.isdisjoint(each.objects) for each in enabled):
                return True
        shown = shown.background_set
    users = bpy.data.user_map(subset=[*lamps, *bpy.data.collections])

    def may_be_instanced(block: bpy.types.ID) -> bool:
        return any(
            may_be_instanced(user)
            if isinstance(user, bpy.types.Collection)
            else not isinstance(user, bpy.types.Scene)
            for user in users[block]
        )

    return any(map(may_be_instanced, lamps))


def _is_lit(scene: bpy.types.Scene, composed: bool) -> bool:
    """In a `composed` scene, one set up for rendering, glowing materials may be all the light."""
    worlds = {layer.world_override or scene.world for layer in scene.view_layers if layer.use}
    return (
        _has_lamp(scene)
        or any(_emits(each and each.node_tree, 0.06) for each in worlds)  # above the default grey
        or (composed and any(_emits(each.node_tree, 0) for each in bpy.data.materials))
    )


def _look_through(scene: bpy.types.Scene, camera: bpy.types.Object) -> None:
    scene.camera = camera
    for marker in scene.timeline_markers:  # they would switch cameras again
        marker.camera = None


def _orbit(camera: bpy.types.Object, pivot: bpy.types.Object, frames: int) -> None:
    """Once round from frame 1, so that the frame after the last is the first again."""
    camera.parent, camera.matrix_parent_inverse = pivot, Matrix.Translation(-pivot.location)
    for frame, angle in ((1, 0.0), (1 + frames, math.tau)):
        pivot.rotation_euler.z = angle
        pivot.keyframe_insert("rotation_euler", index=2, frame=frame)
    played = pivot.animation_data
    (curve,) = action_get_channelbag_for_slot(played.action, played.action_slot).fcurves
    curve.extrapolation = "LINEAR"
    for key in curve.keyframe_points:
        key.interpolation = "LINEAR"


def add_camera(scene: bpy.types.Scene) -> None:
    _look_through(scene, add_object(scene, bpy.data.cameras.new("Framing")))
    scene.render.use_border = False  # it was drawn for another view


def _choose_camera(
    scene: bpy.types.Scene, arguments: argparse.Namespace, pivot: bpy.types.Object | None
) -> None:
    """A turntable's `pivot` is moved to the middle of the scene."""
    cameras = [made for made in scene.objects if made.type == "CAMERA"]
    if arguments.camera:
        _look_through(scene, by_name(cameras, arguments.camera, "camera", arguments.file))
    elif arguments.orbit or pivot or not (scene.camera or cameras):
        add_camera(scene)
        points = framing.span(scene, chosen_frames(scene, arguments), arguments.file)
        if not len(points):
            raise no_geometry(arguments.file)
        if (points == points[0]).all():  # importers read numbers that are not finite as 0
            raise no_geometry(arguments.file, "all of it lies at one point")
        if pivot:
            pivot.location, points = framing.revolved(points)
        framing.aim(scene, points, arguments.orbit)
    else:
        scene.camera = scene.camera or cameras[0]


def add_what_is_missing(scene: bpy.types.Scene, arguments: argparse.Namespace) -> None:
    is_import = arguments.file.suffix.lower() != ".blend"
    composed = not is_import and scene.camera is not None
    pivot = add_object(scene, None, "Turntable") if arguments.turntable else None
    _choose_camera(scene, arguments, pivot)
    if scene.meshlet.view == "SOLID":
        scene.world = scene.world or bpy.data.worlds.new("Backdrop")  # or the film stays empty
        if is_import:
            scene.view_settings.view_transform = "Standard"  # as the viewport shows it
    else:
        is_unlit = arguments.lights != "file" and not _is_lit(scene, composed)
        if is_unlit or arguments.lights == "studio":
            _light(scene, pivot)
        if is_unlit or is_import:
            default_look.apply_default_look(scene, is_unlit)
    if pivot:
        _orbit(scene.camera, pivot, arguments.turntable)
