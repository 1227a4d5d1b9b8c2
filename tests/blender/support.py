"""Builds small Blender scenes, and renders them to arrays with our engine or with Cycles."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

RASTER_MODES = ("AUTO", "SOFTWARE", "HARDWARE")


def reset(width=96, height=64):
    """An empty scene with a black world, set to compare one sample at each pixel's centre.

    It removes every data-block. Loading a file would close the device, and compile shaders again.
    """
    if bpy.context.object and bpy.context.object.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    scene = bpy.data.scenes.new("Test")
    bpy.context.window.scene = scene
    for old in [other for other in bpy.data.scenes if other != scene]:
        old.render.use_persistent_data = False  # frees its engine
        bpy.data.scenes.remove(old)
    kept = (bpy.types.Scene, bpy.types.WindowManager, bpy.types.WorkSpace, bpy.types.Screen)
    bpy.data.batch_remove([block for block in bpy.data.all_ids if not isinstance(block, kept)])
    scene.name = "Scene"
    scene.render.engine = "MESHLET"
    scene.render.resolution_x, scene.render.resolution_y = width, height
    scene.render.resolution_percentage = 100
    scene.view_settings.view_transform = "Standard"
    scene.meshlet.samples, scene.meshlet.bounces = 1, 0
    scene.cycles.samples = 1
    scene.cycles.filter_width = 0.01
    scene.cycles.max_bounces = 0
    scene.cycles.transparent_max_bounces = 256
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    set_world((0, 0, 0))
    return scene


def render(engine="MESHLET", samples=None):
    """The current frame as (height, width, 4) linear premultiplied floats, bottom row first."""
    scene = bpy.context.scene
    _choose(scene, engine, samples)
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.image_settings.color_mode = "RGBA"
    scene.render.image_settings.color_depth = "32"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "frame.exr"
        bpy.ops.render.render()
        bpy.data.images["Render Result"].save_render(str(path))
        return read_image(path)


def render_passes(names, engine="MESHLET", samples=None, layer=None):
    """{name: (height, width, 4)} from the compositor's Render Layers node.

    Turn the passes on first, on the view layer. Names are the node's sockets: "Image", "Depth",
    "Normal", "Diffuse Color", "Ambient Occlusion" and so on. A single channel comes as grey.
    """
    scene = bpy.context.scene
    _choose(scene, engine, samples)
    tree = scene.compositing_node_group = bpy.data.node_groups.new("Passes", "CompositorNodeTree")
    source = tree.nodes.new("CompositorNodeRLayers")
    if layer:
        source.layer = layer
    output = tree.nodes.new("CompositorNodeOutputFile")
    output.format.media_type = "IMAGE"
    output.format.file_format = "OPEN_EXR"
    output.format.color_mode, output.format.color_depth = "RGBA", "32"
    output.file_name = ""
    for name in names:
        output.file_output_items.new("RGBA", name)
        tree.links.new(source.outputs[name], output.inputs[name])
    with tempfile.TemporaryDirectory() as folder:
        output.directory = folder
        try:
            bpy.ops.render.render()
        finally:
            bpy.data.node_groups.remove(tree)
        return {name: read_image(next(Path(folder).glob(f"{name}*.exr"))) for name in names}


def _choose(scene, engine, samples):
    if scene.render.engine != engine:  # assigning it frees persistent data
        scene.render.engine = engine
    if samples is not None:
        (scene.cycles if engine == "CYCLES" else scene.meshlet).samples = samples


def read_image(path):
    image = bpy.data.images.load(str(path))
    width, height = image.size
    pixels = np.empty((height, width, 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    bpy.data.images.remove(image)
    return pixels


def agreement(ours, theirs, tolerance=0.01):
    """The share of covered pixels that are equal within the tolerance, on every channel.

    Covered means unlike an empty film in either picture: neither transparent nor opaque black.
    """
    both = np.stack([ours, theirs])
    empty_alpha = 0.0 if bpy.context.scene.render.film_transparent else 1.0
    covered = (np.abs(both - (0, 0, 0, empty_alpha)) > 1e-4).any(axis=(0, 3))
    assert covered.any(), "both pictures are empty"
    return float((np.abs(ours - theirs).max(axis=2) <= tolerance)[covered].mean())


def add_object(name, data=None, location=(0, 0, 0), collection=None, **properties):
    made = bpy.data.objects.new(name, data)
    made.location = location
    for key, value in properties.items():
        setattr(made, key, value)
    (collection or bpy.context.scene.collection).objects.link(made)
    return made


def add_mesh(name, vertices, faces, material=None, **placement):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(np.asarray(vertices).tolist(), [], [list(map(int, face)) for face in faces])
    if material:
        mesh.materials.append(material)
    return add_object(name, mesh, **placement)


def add_plane(material=None, size=2.0, name="Plane", **placement):
    """A square in the xy plane, facing +z, with a UV map."""
    corners = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], np.float32)
    made = add_mesh(name, (corners - (0.5, 0.5, 0)) * size, [range(4)], material, **placement)
    made.data.uv_layers.new().uv.foreach_set("vector", corners[:, :2].ravel())
    return made


def add_primitive(kind, material=None, smooth=False, **options):
    """One of bpy.ops.mesh.primitive_KIND_add: "cube", "uv_sphere", "monkey", "grid", "torus"..."""
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**options)
    made = bpy.context.object
    if smooth:
        made.data.shade_smooth()
    if material:
        made.data.materials.append(material)
    return made


def add_camera(location=(0, 0, 5), target=(0, 0, 0), **settings):
    """The scene's camera. Settings go to its data: type, lens, ortho_scale, shift_x..."""
    camera = add_object("Camera", bpy.data.cameras.new("Camera"), location)
    _aim(camera, target, settings)
    bpy.context.scene.camera = camera
    return camera


def add_light(kind="SUN", location=(0, 0, 5), target=(0, 0, 0), **settings):
    light = add_object(kind.title(), bpy.data.lights.new(kind.title(), kind), location)
    _aim(light, target, settings)
    return light


def _aim(made, target, settings):
    made.rotation_euler = (made.location - Vector(target)).to_track_quat("Z", "Y").to_euler()
    for key, value in settings.items():
        setattr(made.data, key, value)


def set_world(color, strength=1.0):
    world = bpy.context.scene.world = bpy.data.worlds.new("World")
    background = world.node_tree.nodes["Background"]
    background.inputs["Color"].default_value = (*color, 1)
    background.inputs["Strength"].default_value = strength
    return world


def principled(name="Principled", **inputs):
    """Inputs go by their names in lower case: base_color=(1, 0, 0, 1), roughness=0.2."""
    material = bpy.data.materials.new(name)
    sockets = material.node_tree.nodes["Principled BSDF"].inputs
    by_name = {socket.name.lower().replace(" ", "_"): socket for socket in sockets}
    for key, value in inputs.items():
        by_name[key].default_value = value
    return material


def emissive(color, alpha=1.0, name="Emissive"):
    """An Emission node, named "Emission", mixed with Transparent where alpha is below 1."""
    material = bpy.data.materials.new(name)
    nodes, links = material.node_tree.nodes, material.node_tree.links
    nodes.remove(nodes["Principled BSDF"])
    shader = nodes.new("ShaderNodeEmission")
    shader.inputs["Color"].default_value = (*color, 1)
    if alpha < 1:
        mix = nodes.new("ShaderNodeMixShader")
        mix.inputs[0].default_value = alpha
        links.new(nodes.new("ShaderNodeBsdfTransparent").outputs[0], mix.inputs[1])
        links.new(shader.outputs[0], mix.inputs[2])
        shader = mix
    links.new(shader.outputs[0], nodes["Material Output"].inputs["Surface"])
    return material


def showing(node_type, output, **properties):
    """A material that emits one output of one node."""
    material = emissive((1, 1, 1), name=node_type)
    nodes = material.node_tree.nodes
    node = nodes.new(node_type)
    for key, value in properties.items():
        setattr(node, key, value)
    material.node_tree.links.new(node.outputs[output], nodes["Emission"].inputs["Color"])
    return material
