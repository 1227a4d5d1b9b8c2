"""What to tell the user when a frame fails."""

import traceback

from ..native_bridge.errors import MeshletError


def describe(error: Exception) -> str:
    """A fault of our own also goes to the console, in full."""
    if isinstance(error, MeshletError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This computer ran out of memory"
    traceback.print_exception(error)
    return f"Internal error, described in the console: {error!r}"
