"""Takes the calls that specialization makes dead out of a compiled shader.

Drivers inline every call before they drop dead branches. Most of a shader's code is dead in any one
scene, and inlining it was about half of the time to compile.
"""

import operator
from collections.abc import Callable, Mapping
from struct import pack

from .spirv import instructions

_UNDEF, _TYPE_VOID, _DECORATE, _SPEC_ID = 1, 19, 71, 1
_TRUE, _FALSE, _CONSTANT, _SPEC_TRUE, _SPEC_FALSE, _SPEC_CONSTANT = 41, 42, 43, 48, 49, 50
_SPEC_OPERATION, _FUNCTION, _CALL = 52, 54, 57
_PHI, _LABEL, _BRANCH, _BRANCH_IF, _SWITCH = 245, 248, 249, 250, 251
_OR, _AND = 166, 167
_FOLDS: dict[int, Callable[..., int]] = {
    _OR: operator.or_,
    _AND: operator.and_,
    168: operator.not_,
    170: operator.eq,
    171: operator.ne,
    197: operator.or_,
    199: operator.and_,
}


def _folded(operation: int, operands: list[int | None]) -> int | None:
    """None stands for a value that is not known."""
    if operation in (_OR, _AND) and (deciding := int(operation == _OR)) in operands:
        return deciding
    if operation not in _FOLDS or None in operands:
        return None
    return int(_FOLDS[operation](*operands))


def without_dead_calls(code: bytes, constants: Mapping[int, int]) -> bytes:
    """`constants` are by `constant_id`. A call that goes leaves an undefined result."""
    known: dict[int, int | None] = {}
    given: dict[int, int] = {}
    edges: dict[int, set[int]] = {}  # the live blocks that lead to each block
    block, is_live, is_first, void = 0, True, True, 0
    kept, kept_to = [], 0
    for operation, operands, start, end in instructions(code):
        if operation == _LABEL:  # a block follows all that lead to it, but for a loop's way back
            block, is_live, is_first = operands[0], is_first or operands[0] in edges, False
        elif operation == _FUNCTION:
            is_first = True
        elif not is_live:
            if operation == _CALL:
                undefined = pack("<3I", 3 << 16 | _UNDEF, *operands[:2])
                kept += [code[kept_to:start], undefined * (operands[0] != void)]
                kept_to = end
        elif operation in (_BRANCH, _BRANCH_IF, _SWITCH):
            for target in _targets(operation, operands.tolist(), known):
                edges.setdefault(target, set()).add(block)
        elif operation == _PHI:  # of && and ||; loops keep their values in variables
            ways = zip(operands[2::2], operands[3::2], strict=True)
            values = {known.get(value) for value, source in ways if source in edges[block]}
            known[operands[1]] = values.pop() if len(values) == 1 else None
        elif operation in _FOLDS:
            known[operands[1]] = _folded(operation, [known.get(it) for it in operands[2:]])
        elif operation == _SPEC_OPERATION:
            known[operands[1]] = _folded(operands[2], [known.get(it) for it in operands[3:]])
        elif operation in (_TRUE, _FALSE, _SPEC_TRUE, _SPEC_FALSE):
            known[operands[1]] = int(bool(given.get(operands[1], operation in (_TRUE, _SPEC_TRUE))))
        elif operation in (_CONSTANT, _SPEC_CONSTANT) and len(operands) == 3:
            known[operands[1]] = given.get(operands[1], operands[2])
        elif operation == _DECORATE and operands[1] == _SPEC_ID and operands[2] in constants:
            given[operands[0]] = constants[operands[2]]
        elif operation == _TYPE_VOID:
            void = operands[0]
    return b"".join([*kept, code[kept_to:]])


def _targets(operation: int, operands: list[int], known: Mapping[int, int | None]) -> list[int]:
    if operation == _BRANCH:
        return operands
    if operation == _SWITCH:
        return operands[1::2]
    condition = known.get(operands[0])
    return operands[1:3] if condition is None else [operands[1 if condition else 2]]
