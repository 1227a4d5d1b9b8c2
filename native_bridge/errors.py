"""Errors whose message is written for the user."""


class MeshletError(Exception):
    """Anything that stops a render for a reason the message explains."""


class UnsupportedError(MeshletError):
    """This machine lacks Vulkan, a device feature or a library."""


class LimitError(MeshletError):
    """The scene or the frame is past a stated limit."""


class OutOfMemoryError(MeshletError):
    """The device, or the user's memory budget, has no room."""


class DeviceLostError(MeshletError):
    """The driver reset the device. Everything made on it is void."""


class CancelledError(MeshletError):
    """A progress callback asked to stop."""
