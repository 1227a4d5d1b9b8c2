"""The Wireframe node, which draws the edges of triangles as it does in Cycles."""

from .....native_bridge.materials import inputs
from .....native_bridge.materials.functions import cross, if_less, length, maximum, normalize
from .....native_bridge.materials.graph import Value, call, value
from ..tree import NodeView, handles


def _seen_length(first: Value, second: Value) -> Value:
    """The mean of two vectors' lengths across the line of sight."""
    return (length(cross(first, inputs.incoming())) + length(cross(second, inputs.incoming()))) / 2


@handles("WIREFRAME")
def _wireframe(view: NodeView) -> Value:
    if view.reader.is_world:
        return value(0.0)
    weights, weights_dx, weights_dy, _ = call("WEIGHTS")
    _, along_x, along_y, _ = call("POSITION")
    size = view["Size"]
    if view.node.use_pixel_size:
        # Cycles lays a round pixel on the surface, along these axes, and measures it from the eye.
        first = normalize(cross(value(1.0), inputs.face_normal() + value((0.0, 0.0, 1e-6))))
        size *= _seen_length(along_x, along_y) * _seen_length(
            first, cross(inputs.face_normal(), first)
        )
    # A corner's weight over the length of its gradient is the distance to the opposite edge.
    pixel_area, on_edge = length(cross(along_x, along_y)), value(0.0)
    for corner in range(3):
        gradient = length(along_x * weights_dy[corner] - along_y * weights_dx[corner])
        near = if_less(weights[corner] * pixel_area, gradient * size / 2, 1.0, 0.0)
        on_edge = maximum(on_edge, near)
    return on_edge
