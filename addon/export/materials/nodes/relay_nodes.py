"""Groups, reroutes and muted nodes, for the trees that Blender will not flatten."""

from ..tree import NodeView, Result, handles


@handles("GROUP")
def _group(view: NodeView) -> Result:
    nodes = view.node.node_tree.nodes if view.node.node_tree else []
    for node in nodes:
        if node.type == "GROUP_OUTPUT" and node.is_active_output:
            return NodeView(view.reader, node, (*view.scope, view.node)).passed_on(view.wanted)
    return None


@handles("GROUP_INPUT")
def _group_input(view: NodeView) -> Result:
    if not view.scope:
        return None
    return NodeView(view.reader, view.scope[-1], view.scope[:-1]).passed_on(view.wanted)


@handles("REROUTE")
def _reroute(view: NodeView) -> Result:
    return view.arriving(view.node.inputs[0].identifier)


@handles("MUTED")
def _muted(view: NodeView) -> Result:
    for link in view.node.internal_links:
        if link.to_socket == view.output:
            return view.passed_on(link.from_socket.identifier)
    return None
