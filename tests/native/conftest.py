import shutil
import subprocess
from struct import pack

import pytest

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.layout import SHADERS
from meshlet_renderer.native_bridge.vulkan import pipelines
from meshlet_renderer.native_bridge.vulkan.device import histories


@pytest.fixture
def probe(device, tmp_path, monkeypatch):
    """Runs a compute shader that includes the product's headers, with buffers as push constants."""
    if not shutil.which("glslang"):
        pytest.skip("a probe shader needs glslang")

    def run(source, groups, *buffers, view=b""):
        name = f"{tmp_path.name}.comp"  # the device remembers pipelines by name
        (tmp_path / "spv").mkdir()
        (tmp_path / name).write_text(source)
        options = ["--target-env", "vulkan1.3", f"-I{SHADERS / 'include'}", "-o", f"spv/{name}.spv"]
        subprocess.run(["glslang", *options, name], cwd=tmp_path, check=True)
        monkeypatch.setattr(pipelines, "SHADERS", tmp_path)
        commands = device.commands()
        push = b"".join(pack("<Q", buffer.address) for buffer in buffers)
        uniforms = commands.uniforms(view), 0
        commands.dispatch(device.pipelines.compute(name), (groups, 1, 1), uniforms, push)
        device.submit(commands)

    return run


@pytest.fixture
def new_device():
    """For a test that teaches the shared device something, such as that it is slow."""
    devices.close_shared()
    histories.clear()
    yield
    devices.close_shared()
    histories.clear()
