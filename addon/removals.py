"""Makes Geometry Nodes let go of a data-block that was removed.

Blender 5.2.2 clears the node that names it, but does not evaluate the tree's users again. Their
geometry keeps a pointer to the freed object, collection or material, which the export follows.
"""

import bpy

_FIXED_IN = (5, 2, 6)
_HANDLERS = (bpy.app.handlers.depsgraph_update_post, bpy.app.handlers.frame_change_post)


def _left_behind(depsgraph: bpy.types.Depsgraph) -> list[bpy.types.Object]:
    """The objects that were not evaluated, though a tree of theirs changed along with the scene."""
    if not (depsgraph.id_type_updated("NODETREE") and depsgraph.id_type_updated("SCENE")):
        return []
    changed = {update.id.original for update in depsgraph.updates if update.is_updated_geometry}
    trees = [block for block in changed if isinstance(block, bpy.types.GeometryNodeTree)]
    return [
        ob
        for ob in ([block.original for block in depsgraph.ids] if trees else ())
        if isinstance(ob, bpy.types.Object) and ob not in changed
        if any(_uses(modifier, tree) for modifier in ob.modifiers for tree in trees)
    ]


def _uses(modifier: bpy.types.Modifier, tree: bpy.types.NodeTree) -> bool:
    group = modifier.type == "NODES" and modifier.node_group
    return bool(group and group.contains_tree(tree))


@bpy.app.handlers.persistent
def _evaluate_again(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """Blender evaluates what handlers have tagged before it calls an engine."""
    objects = _left_behind(depsgraph)
    for ob in objects:
        ob.update_tag(refresh={"DATA"})
    # At once, for the handlers after this one. In a render it would clear the engine's updates.
    if objects and depsgraph.mode == "VIEWPORT":
        depsgraph.update()


def register() -> None:
    for handlers in _HANDLERS if bpy.app.version < _FIXED_IN else ():
        handlers.insert(0, _evaluate_again)


def unregister() -> None:
    for handlers in _HANDLERS:
        if _evaluate_again in handlers:
            handlers.remove(_evaluate_again)
