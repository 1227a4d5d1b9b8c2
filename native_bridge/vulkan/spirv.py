"""Reads the names of a compiled shader's specialization constants."""

_HEADER_WORDS = 5
_OP_NAME, _OP_FUNCTION, _OP_DECORATE = 5, 54, 71
_SPEC_ID = 1


def constant_ids(code: bytes) -> dict[str, int]:
    """The `constant_id` of each, by its name in GLSL."""
    words, at = memoryview(code).cast("I"), _HEADER_WORDS
    names: dict[int, bytes] = {}
    ids: dict[str, int] = {}
    # Names come before decorations, and both before the first function.
    while (operation := words[at] & 0xFFFF) != _OP_FUNCTION:
        end = at + (words[at] >> 16)
        if operation == _OP_NAME:
            names[words[at + 1]] = words[at + 2 : end].tobytes()
        elif operation == _OP_DECORATE and words[at + 2] == _SPEC_ID and words[at + 1] in names:
            ids[names[words[at + 1]].rstrip(b"\0").decode()] = words[at + 3]
        at = end
    return ids
