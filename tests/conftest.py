"""Every test runs under Vulkan's validation layers, and fails if they speak."""

import os

import pytest

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.vulkan.adapters import validation_messages

os.environ.setdefault("MESHLET_VALIDATION", "1")


@pytest.fixture(autouse=True)
def silent_validation():
    yield
    messages = validation_messages.copy()
    validation_messages.clear()
    assert not messages


@pytest.fixture(scope="session", autouse=True)
def closed_device():
    yield
    devices.close_shared()
    assert not validation_messages


@pytest.fixture
def device():
    return devices.shared()


@pytest.fixture
def renderer():
    from meshlet_renderer.native_bridge.renderer import Renderer

    with Renderer() as made:
        yield made


@pytest.fixture
def emulate(device, monkeypatch):
    """Changes fields of the shared device's profile, for one test."""
    return lambda **fields: monkeypatch.setattr(
        device, "profile", device.profile._replace(**fields)
    )
