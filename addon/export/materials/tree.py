"""Walks a node tree from its output, and turns each socket into an expression."""

from collections.abc import Callable
from typing import Any, NamedTuple

import bpy
from mathutils import Color

from ....native_bridge.materials import inputs, shaders
from ....native_bridge.materials.functions import average, dot, if_less, truncate
from ....native_bridge.materials.graph import Value, value
from ....native_bridge.materials.shaders import Shader
from ..differences import listed_for, warnings_for
from .images import ImageCache
from .spaces import IDENTITY

type Result = Value | Shader | None  # None leaves a socket as if it were not linked
type Handler = Callable[["NodeView"], Result]
type Scope = tuple[Any, ...]  # the group nodes that lead to a tree

HANDLERS: dict[str, Handler] = {}
_MAX_DEPTH = 40  # nodes followed by recursion, which keeps clear of Python's limit
_NUMERIC = ("VALUE", "INT", "BOOLEAN", "VECTOR", "RGBA")


def handles(*types: str) -> Callable[[Handler], Handler]:
    """Registers the function that gives the outputs of nodes of these types."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(types, handler))
        return handler

    return register


def luminance(color: Value) -> Value:
    """By the primaries of the file's working space."""
    if color.equals(color[0]):
        return color[0]
    primaries = (Color(axis.xyz).from_scene_linear_to_xyz_d65() for axis in IDENTITY[:3])
    return dot(color, value(y for _, y, _ in primaries))


def _converted(source: Value, kind: str, wanted: str) -> Value:
    if wanted in ("VECTOR", "RGBA"):
        return source
    number = luminance(source) if kind == "RGBA" else average(source)
    if wanted == "BOOLEAN":
        return if_less(0.0, dot(source, source) if kind == "VECTOR" else number)
    return truncate(number) if wanted == "INT" else number


def default_of(socket: Any) -> Value:
    default = getattr(socket, "default_value", 0.0)
    return value(default if isinstance(default, float | int) else (*default, 0.0))


class _TooDeepError(Exception):
    """Asks for a socket to be evaluated first, from the top of the stack."""


class SunDisc(NamedTuple):
    direction: Value
    angle: float  # across it
    radiance: Value


class TreeReader:
    def __init__(self, images: ImageCache, owner: Any) -> None:
        """`owner` is the material, world or light that the tree belongs to."""
        self.images, self.library = images, owner.original.library
        self.is_world = isinstance(owner, bpy.types.World)
        self.pass_index: int = getattr(owner, "pass_index", 0)
        self.displacement_method: str = getattr(owner, "displacement_method", "BUMP")
        self.suns: dict[tuple[Scope, Any], SunDisc] = {}  # of the Sky Textures that were read
        # If set, these Sky Textures give this colour, and the others none.
        self.sunlight: dict[tuple[Scope, Any], Value] | None = None
        self.occlusion_distances: set[float] = set()  # of the Ambient Occlusion nodes
        self.strand_width = 1.0  # see Material
        self.bevel_radii: set[float] = set()
        self.normal = inputs.normal()  # what an unlinked Normal socket reads
        self.problems: dict[str, None] = {}
        self._sources: dict[Any, dict[Any, Any]] = {}
        self._results: dict[tuple[Scope, Any], Result] = {}
        self._depth = 0

    @property
    def occlusion_distance(self) -> float:
        return max(self.occlusion_distances, default=0.0)

    def use_normal(self, normal: Value) -> None:
        self.normal = normal
        self._results.clear()

    def sockets_read(self) -> list[Any]:
        return [socket for _, socket in self._results]

    def source(self, socket: Any) -> Any:
        """The output that feeds an input. Blender's own `socket.links` searches the whole tree."""
        tree = socket.id_data
        if tree not in self._sources:
            links = (link for link in tree.links if link.is_valid and not link.is_muted)
            self._sources[tree] = {
                link.to_socket: link.from_socket
                for link in links
                if not link.from_socket.is_unavailable
            }
        return self._sources[tree].get(socket)

    def output(self, scope: Scope, socket: Any) -> Result:
        if (scope, socket) in self._results:
            return self._results[scope, socket]
        if self._depth == _MAX_DEPTH:
            raise _TooDeepError(scope, socket)
        if self._depth:
            return self._evaluate(scope, socket)
        pending = [(scope, socket)]
        while pending:
            try:
                self._evaluate(*pending[-1])
                pending.pop()
            except _TooDeepError as deeper:
                pending.append(deeper.args)
        return self._results[scope, socket]

    def _evaluate(self, scope: Scope, socket: Any) -> Result:
        self._depth += 1
        try:
            handler = HANDLERS.get("MUTED" if socket.node.mute else socket.node.type, _stand_in)
            view = NodeView(self, socket.node, scope, socket)
            self._results[scope, socket] = handler(view)
            if not socket.node.mute:
                view.report_differences()
        finally:
            self._depth -= 1
        return self._results[scope, socket]


class NodeView:
    """A node, and the one of its outputs that is wanted. `view["Color"]` reads an input."""

    def __init__(
        self, reader: TreeReader, node: Any, scope: Scope = (), output: Any = None
    ) -> None:
        self.reader, self.node, self.scope, self.output = reader, node, scope, output
        self.wanted: str = output.identifier if output else ""
        self._inputs = {socket.identifier: socket for socket in node.inputs}

    def __contains__(self, identifier: str) -> bool:
        return identifier in self._inputs

    def __getitem__(self, identifier: str) -> Value:
        linked = self.linked(identifier)
        return default_of(self._inputs[identifier]) if linked is None else linked

    def is_linked(self, identifier: str) -> bool:
        return identifier in self and self.reader.source(self._inputs[identifier]) is not None

    def is_set(self, identifier: str, neutral: float = 0.0) -> bool:
        """Whether an input may be other than its neutral value. What feeds it is not read."""
        return self.is_linked(identifier) or not default_of(self._inputs[identifier]).equals(
            neutral
        )

    def arriving(self, identifier: str) -> Result:
        """What a link brings to an input, in the input's type."""
        socket = self._inputs[identifier]
        source = self.reader.source(socket)
        result = self.reader.output(self.scope, source) if source else None
        if not isinstance(result, Value):
            return result
        if socket.type == "SHADER":
            return shaders.emission(result)
        return _converted(result, source.type, socket.type)

    def passed_on(self, identifier: str) -> Result:
        """An input as it is, for nodes that only relay it."""
        if identifier not in self:
            return None
        socket, result = self._inputs[identifier], self.arriving(identifier)
        shows_value = socket.type in _NUMERIC and not socket.hide_value
        return default_of(socket) if result is None and shows_value else result

    def linked(self, identifier: str) -> Value | None:
        result = self.arriving(identifier)
        return result if isinstance(result, Value) else None

    def normal(self, identifier: str = "Normal") -> Value:
        return (identifier in self and self.linked(identifier)) or self.reader.normal

    def shader(self, identifier: str) -> Shader:
        result = self.arriving(identifier)
        return result if isinstance(result, Shader) else Shader()

    def report(self, what: str = "is not supported") -> None:
        self.reader.problems[f"the {self.node.bl_label} node {what}"] = None

    def report_differences(self) -> None:
        self.reader.problems.update(dict.fromkeys(warnings_for(self.node.type, self)))


def _stand_in(view: NodeView) -> Result:
    """What an unsupported node gives: its input if it has a like one, else grey."""
    if not listed_for(view.node.type):
        view.report()
    if view.output.type == "SHADER":
        return shaders.diffuse(view["Color"] if "Color" in view else value(0.8), view.normal())
    if view.output.type not in _NUMERIC:
        return None
    if view.wanted == "Normal":
        return view.normal()
    if not view.node.type.startswith("TEX_"):
        for socket in view.node.inputs:
            if socket.type == view.output.type != "VALUE" and socket.type in _NUMERIC:
                return view[socket.identifier]
    return value(0.0 if view.node.type == "MATERIAL_RAYCAST" else 0.5)
