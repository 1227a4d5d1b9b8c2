"""Drives a SceneSync as a viewport or a final render does, and builds node trees."""

from contextlib import contextmanager

import bpy
import numpy as np
import support

from meshlet_renderer.addon.export.sync import SceneSync


@contextmanager
def live_sync(space=None):
    """A SceneSync that hears of every evaluation. Yields it, and a function that evaluates."""
    sync = SceneSync()

    def heard(scene, depsgraph):
        sync.update(depsgraph, space)

    def current(wait=True):
        bpy.context.view_layer.update()
        return sync.scene(wait)

    sync.update(bpy.context.evaluated_depsgraph_get(), space)
    handlers = (bpy.app.handlers.depsgraph_update_post, bpy.app.handlers.frame_change_post)
    for each in handlers:
        each.append(heard)
    try:
        yield sync, current
    finally:
        for each in handlers:
            each.remove(heard)
        sync.close()


def in_viewport(function):
    return function(bpy.context.evaluated_depsgraph_get())


def in_render(function):
    """What the function returns for the graph of a final render."""
    outcome = []

    class Probe(bpy.types.RenderEngine):
        bl_idname = bl_label = "PROBE"

        def render(self, depsgraph):
            try:
                outcome.append(function(depsgraph))
            except Exception as error:
                outcome.append(error)

    scene = bpy.context.scene
    if scene.camera is None:
        support.add_camera()
    bpy.utils.register_class(Probe)
    scene.render.engine = "PROBE"
    try:
        bpy.ops.render.render()
    finally:
        scene.render.engine = "MESHLET"
        bpy.utils.unregister_class(Probe)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def exported(depsgraph, space=None):
    """A fresh export's Scene."""
    sync = SceneSync()
    sync.update(depsgraph, space)
    return sync.scene(wait=True)


def names_shown(scene):
    return sorted(scene.objects.names[owner] for owner in scene.instances.owner)


def add_collection(name, parent=None):
    """Outside the scene, unless it is given a parent."""
    collection = bpy.data.collections.new(name)
    if parent:
        parent.children.link(collection)
    return collection


def add_instancer(collection, name="Instancer", location=(0, 0, 0), within=None, **properties):
    settings = {"instance_type": "COLLECTION", "instance_collection": collection}
    return support.add_object(name, None, location, within, **settings, **properties)


def add_fan(sides, material=None, name="Fan", **placement):
    """A flat polygon, which a test knows by its sides - 2 triangles."""
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    corners = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1) * 0.4
    return support.add_mesh(name, corners, [range(sides)], material, **placement)


class Nodes:
    """A Geometry Nodes modifier: `nodes.output(nodes.MeshCube(Size=(1, 2, 3)))`.

    Keywords in lower case set the node's properties. The others feed its inputs.
    """

    def __init__(self, ob):
        self.tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
        for side in ("INPUT", "OUTPUT"):
            self.tree.interface.new_socket(
                "Geometry", in_out=side, socket_type="NodeSocketGeometry"
            )
        self.input = self.tree.nodes.new("NodeGroupInput").outputs[0]
        ob.modifiers.new("Nodes", "NODES").node_group = self.tree

    def output(self, *sockets):
        joined = sockets[0] if len(sockets) == 1 else self.JoinGeometry(Geometry=list(sockets))
        self.tree.links.new(joined, self.tree.nodes.new("NodeGroupOutput").inputs[0])

    def __getattr__(self, kind):
        def add(out=0, **settings):
            known = f"GeometryNode{kind}"
            node = self.tree.nodes.new(
                known if hasattr(bpy.types, known) else f"FunctionNode{kind}"
            )
            for key, value in settings.items():
                if key.islower():
                    setattr(node, key, value)
                    continue
                target = node.inputs[key.replace("_", " ")]
                for each in value if isinstance(value, list) else [value]:
                    if isinstance(each, bpy.types.NodeSocket):
                        self.tree.links.new(each, target)
                    else:
                        target.default_value = each
            return node.outputs[out]

        return add

    def scatter(self, instance, across=3, size=3.0, **settings):
        points = self.MeshGrid(Size_X=size, Size_Y=size, Vertices_X=across, Vertices_Y=across)
        return self.InstanceOnPoints(Points=points, Instance=instance, **settings)
