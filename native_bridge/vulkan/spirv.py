"""Reads and amends the declarations of a compiled shader."""

from collections.abc import Iterator
from itertools import takewhile
from struct import pack

Instruction = tuple[int, memoryview, int, int]  # operation, operands, and start and end in bytes

_HEADER_WORDS = 5
_OP_NAME, _OP_EXTENSION, _OP_ENTRY_POINT, _OP_EXECUTION_MODE, _OP_CAPABILITY = 5, 10, 15, 16, 17
_OP_FUNCTION, _OP_DECORATE = 54, 71
_SPEC_ID, _MAXIMALLY_RECONVERGES = 1, 6023


def instructions(code: bytes) -> Iterator[Instruction]:
    words, at = memoryview(code).cast("I"), _HEADER_WORDS
    while at < len(words):
        end = at + (words[at] >> 16)
        yield words[at] & 0xFFFF, words[at + 1 : end], 4 * at, 4 * end
        at = end


def _declarations(code: bytes) -> Iterator[Instruction]:
    return takewhile(lambda instruction: instruction[0] != _OP_FUNCTION, instructions(code))


def constant_ids(code: bytes) -> dict[str, int]:
    """The `constant_id` of each specialization constant, by its name in GLSL."""
    names: dict[int, bytes] = {}
    ids: dict[str, int] = {}
    for operation, operands, _, _ in _declarations(code):  # names come before decorations
        if operation == _OP_NAME:
            names[operands[0]] = operands[1:].tobytes()
        elif operation == _OP_DECORATE and operands[1] == _SPEC_ID and operands[0] in names:
            ids[names[operands[0]].rstrip(b"\0").decode()] = operands[2]
    return ids


def maximally_reconverging(code: bytes) -> bytes:
    """The shader, with the guarantee that a subgroup's lanes come together after each branch.

    It is added here, because a driver that does not offer it would refuse the shader.
    """
    last = {operation: (operands, end) for operation, operands, _, end in _declarations(code)}
    (_, extensions_at), (entry_point, modes_at) = last[_OP_CAPABILITY], last[_OP_ENTRY_POINT]
    extension = pack("<I32s", 9 << 16 | _OP_EXTENSION, b"SPV_KHR_maximal_reconvergence")
    mode = pack("<3I", 3 << 16 | _OP_EXECUTION_MODE, entry_point[1], _MAXIMALLY_RECONVERGES)
    return code[:extensions_at] + extension + code[extensions_at:modes_at] + mode + code[modes_at:]
