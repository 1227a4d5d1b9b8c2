"""From expressions to instructions: scheduling and register allocation."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ..errors import LimitError
from ..geometry.meshlets.attributes import name_hash
from ..layout import constant, struct
from .graph import ARITHMETIC, RESULT, Node, Scalar, Table, upstream
from .model import Texture

MAX_INSTRUCTIONS = 16384
MAX_REGISTERS = constant("MAX_REGISTERS")
_REGISTERS = (constant("FIRST_REGISTER") + np.arange(MAX_REGISTERS, dtype=np.uint32)).view("<f4")
_LOOKAHEAD = 12  # nodes searched for one that can share an instruction
_OWN_FEATURE = {op: op for op in ("ATTRIBUTE", "IMAGE", "NORMAL_MAP", "NOISE", "VORONOI", "GIVEN")}
_OWN_FEATURE |= {"HASH": "NOISE", "GABOR": "GABOR", "GRID": "GRID"}


@dataclass(frozen=True)
class Slice:
    span: tuple[int, int]
    outputs: list[float]  # operands
    features: int


def _feature(op: str) -> int:
    if op in _OWN_FEATURE:
        return constant(f"FEATURE_{_OWN_FEATURE[op]}")
    for first, feature in ("POSITION", "OBJECT"), ("DIRECTIONS", "RAY"), ("POWER", "FUNCTIONS"):
        if constant(f"OP_{op}") >= constant(f"OP_{first}"):
            return constant(f"FEATURE_{feature}")
    return 0


def _is_lanewise(node: Node) -> bool:
    return node.op in ARITHMETIC or node.op == "LOOKUP"


def _schedule(nodes: list[Node]) -> Iterator[list[Node]]:
    """The nodes of each instruction. Arithmetic goes three at a time where it can."""
    waiting = [node for node in reversed(nodes) if node.op != RESULT]
    done: set[Scalar] = set()

    def ready(operand: Scalar) -> bool:
        if isinstance(operand, float):
            return True
        return (operand.operands[0] if operand.op == RESULT else operand) in done

    while waiting:
        group = [waiting.pop()]
        if _is_lanewise(group[0]):
            for index in range(len(waiting) - 1, max(len(waiting) - _LOOKAHEAD, 0) - 1, -1):
                other = waiting[index]
                if len(group) < 3 and other.op == group[0].op and all(map(ready, other.operands)):
                    group.append(waiting.pop(index))
        done.update(group)
        yield group


class Assembler:
    """Collects the slices of one material."""

    def __init__(self) -> None:
        self._rows: list[tuple[int, int, list[int], NDArray[np.float32]]] = []
        self._table_starts: dict[Table, int] = {}
        self.tables: list[float] = []
        self.links: list[tuple[int, Texture | str]] = []
        self.registers = 0

    @property
    def code(self) -> NDArray[np.void]:
        return np.array(self._rows, struct("Instruction"))

    def add(self, outputs: Sequence[Scalar]) -> Slice:
        """Appends the instructions that leave the outputs in registers."""
        nodes, first, features = upstream(outputs), len(self._rows), 0
        uses = Counter([*outputs, *(operand for node in nodes for operand in node.operands)])
        results = {(node.operands[0], node.payload): node for node in nodes if node.op == RESULT}
        free = list(range(MAX_REGISTERS))
        held: dict[Node, int] = {}

        def encode(operand: Scalar) -> float:
            return operand if isinstance(operand, float) else float(_REGISTERS[held[operand]])

        for group in _schedule(nodes):
            head, operands = group[0], np.zeros((4, 3), np.float32)
            made: list[Node | None]
            if _is_lanewise(head):
                made = [*group, *[None] * (12 - len(group))]
                for lane, node in enumerate(group):
                    operands[: len(node.operands), lane] = list(map(encode, node.operands))
                    if isinstance(node.payload, Table):
                        operands[1, lane] = self._table_start(node.payload)
            else:
                made = [results.get((head, index)) for index in range(12)]
                operands.flat[: len(head.operands)] = list(map(encode, head.operands))

            # An instruction reads before it writes, so a result may take an operand's register.
            for operand in (operand for node in group for operand in node.operands):
                uses[operand] -= 1
                if isinstance(operand, Node) and not uses[operand]:
                    heapq.heappush(free, held.pop(operand))
            for result in filter(None, made):
                if not free:
                    raise LimitError(f"it needs more than {MAX_REGISTERS} values at once")
                held[result] = heapq.heappop(free)
                self.registers = max(self.registers, held[result] + 1)

            self._emit(head, [held[it] if it else MAX_REGISTERS for it in made], operands)
            features |= constant("FEATURE_PROGRAM") | _feature(head.op)
        return Slice((first, len(self._rows)), list(map(encode, outputs)), features)

    def _emit(self, node: Node, targets: list[int], operands: NDArray[np.float32]) -> None:
        if len(self._rows) == MAX_INSTRUCTIONS:
            raise LimitError(f"it needs more than {MAX_INSTRUCTIONS} instructions")
        immediate = node.payload if isinstance(node.payload, int) else 0
        if node.op == "ATTRIBUTE":
            immediate = name_hash(cast(str, node.payload))
        elif isinstance(node.payload, Texture | str):
            self.links.append((len(self._rows), node.payload))
        words = [int.from_bytes(targets[start : start + 3], "little") for start in range(0, 12, 3)]
        self._rows.append((constant(f"OP_{node.op}"), immediate, words, operands))

    def _table_start(self, table: Table) -> int:
        if table not in self._table_starts:
            self._table_starts[table] = len(self.tables)
            self.tables += [len(table.entries) - 1, *table.entries]
        return self._table_starts[table]
