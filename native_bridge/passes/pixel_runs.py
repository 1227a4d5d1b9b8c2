"""Launches the shaders that include pixel_runs.glsl."""

_GROUP = 16, 8


def run_groups(size: tuple[int, int], run: int) -> tuple[int, int, int]:
    """The workgroups for a frame, where each thread takes `run` pixels."""
    width, height = size
    if run == 1:
        return -(-width // _GROUP[0]), -(-height // _GROUP[1]), 1
    bands = -(-height // _GROUP[0])
    return -(-width // (_GROUP[1] * run)), 1 << (bands - 1).bit_length(), 1
