"""Node trees written as expressions, and sheets that show many materials in one picture."""

import math
from dataclasses import dataclass, field, replace
from operator import attrgetter

import bpy
import numpy as np
import support


@dataclass(frozen=True, eq=False)
class Spec:
    """A node and one of its outputs. `spec["Color"]` picks another output of the same node."""

    kind: str
    inputs: dict
    properties: dict
    output: str | int = 0
    identity: object = field(default_factory=object)

    def __getitem__(self, output):
        return replace(self, output=output)


def node(kind, *inputs, **settings):
    """Capitalized settings are inputs, by name. `setup` is called with the finished node.

    Inputs and outputs are counted among those that the node's mode shows.
    """
    named = {key.replace("_", " "): it for key, it in settings.items() if key[0].isupper()}
    properties = {key: it for key, it in settings.items() if key[0].islower()}
    return Spec(kind, dict(enumerate(inputs)) | named, properties)


def modes(kind, setting):
    rna = getattr(bpy.types, f"ShaderNode{kind}").bl_rna
    return [item.identifier for item in rna.properties[setting].enum_items]


def _socket(sockets, key):
    shown = [socket for socket in sockets if not socket.is_unavailable]
    if isinstance(key, int):
        return shown[key] if key < len(shown) else None
    return next((socket for socket in shown if key in (socket.name, socket.identifier)), None)


def build(tree, spec, made=None):
    """The output socket, or None if the node's mode hides it. Hidden inputs are skipped."""
    made = {} if made is None else made
    if spec.identity not in made:
        kind = spec.kind if "Node" in spec.kind else f"ShaderNode{spec.kind}"
        new = made[spec.identity] = tree.nodes.new(kind)
        for key, setting in spec.properties.items():
            owner, _, name = key.rpartition("__")
            if key != "setup":
                setattr(attrgetter(owner)(new) if owner else new, name, setting)
        for key, source in spec.inputs.items():
            if socket := _socket(new.inputs, key):
                plug(tree, source, socket, made)
        spec.properties.get("setup", id)(new)
    return _socket(made[spec.identity].outputs, spec.output)


def plug(tree, source, socket, made=None):
    if isinstance(source, Spec):
        if output := build(tree, source, made):
            tree.links.new(output, socket)
    elif socket.type == "RGBA":
        socket.default_value = (*source[:3], 1)
    else:
        socket.default_value = source


def group(make, *sockets):
    """A node group. `make` gets a Spec for each input type, and gives the colour that comes out."""
    tree = bpy.data.node_groups.new("Group", "ShaderNodeTree")
    for kind in sockets:
        tree.interface.new_socket(kind, in_out="INPUT", socket_type=f"NodeSocket{kind}")
    tree.interface.new_socket("Result", in_out="OUTPUT", socket_type="NodeSocketColor")
    given = node("NodeGroupInput")
    result = make(*(given[index] for index in range(len(sockets))))
    plug(tree, result, tree.nodes.new("NodeGroupOutput").inputs[0])
    return tree


def wired(owner, surface, displacement=None):
    tree = owner.node_tree
    tree.nodes.clear()
    output = tree.nodes.new(f"ShaderNodeOutput{owner.id_type.title()}")
    if surface:
        plug(tree, surface, output.inputs["Surface"])
    if displacement:
        plug(tree, displacement, output.inputs["Displacement"])
    return owner


def material(surface, name="Material", displacement=None):
    made = wired(bpy.data.materials.new(name), surface, displacement)
    made.cycles.emission_sampling = "NONE"
    return made


def glowing(source):
    """Emits a value, raised so that negative ones show."""
    return node("Emission", node("VectorMath", source, (2, 2, 2), operation="ADD"))


def image(name, pixels, space="sRGB", is_float=False, **settings):
    """A packed image of (height, width, 4) values."""
    height, width, _ = pixels.shape
    made = bpy.data.images.new(name, width, height, alpha=True, float_buffer=is_float)
    made.colorspace_settings.name = space
    made.pixels.foreach_set(pixels.astype(np.float32).ravel())
    made.pack()
    for key, setting in settings.items():
        setattr(made, key, setting)
    made.buffers_free()  # so that it is read from what was packed, as Cycles does
    return made


class Sheet:
    """One square for each material, under an orthographic camera."""

    def __init__(self, materials, pixels=8, make=support.add_plane):
        self.names, self.pixels = [each.name for each in materials], pixels
        self.side = side = math.ceil(math.sqrt(len(materials)))
        self.objects = [
            make(each, size=1, location=(index % side, index // side, 0))
            for index, each in enumerate(materials)
        ]
        middle = (side - 1) / 2
        camera = support.add_camera((middle, middle, 5), type="ORTHO", ortho_scale=side)
        camera.rotation_euler = (0, 0, 0)
        render = bpy.context.scene.render
        render.resolution_x = render.resolution_y = side * pixels

    def tiles(self, picture):
        rows = picture.reshape(self.side, self.pixels, self.side, self.pixels, 4).swapaxes(1, 2)
        return dict(zip(self.names, rows.reshape(-1, self.pixels, self.pixels, 4), strict=False))

    def differences(self, tolerance=0.005, share=0.95, cycles_samples=1):
        """The tiles with too few pixels like Cycles', each with its share and its mean error.

        Cycles' samples stray by up to 0.005 pixels, so a few land across an edge.
        """
        ours = self.tiles(support.render())
        theirs = self.tiles(support.render("CYCLES", cycles_samples))
        found = {}
        for name, expected in theirs.items():
            error = np.abs(ours[name] - expected) / np.maximum(np.abs(expected) / 3, 1)
            alike = (error.max(axis=2) <= tolerance).mean()
            if alike < share:
                found[name] = round(float(alike), 2), round(float(error.mean()), 4)
        return found
