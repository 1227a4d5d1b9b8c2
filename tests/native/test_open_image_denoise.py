import subprocess
import sys
import threading

import numpy as np
import pytest

from meshlet_renderer.native_bridge.errors import CancelledError
from meshlet_renderer.native_bridge.passes.post import open_image_denoise
from meshlet_renderer.native_bridge.passes.post.open_image_denoise import take_warnings
from meshlet_renderer.native_bridge.vulkan.device import Device

pytestmark = pytest.mark.skipif(
    not open_image_denoise.is_available(), reason="this Blender has no Open Image Denoise"
)


def noisy_stripes(width=48, height=32):
    guides = np.full((height, width, 6), (0.2, 0.2, 0.2, 0, 0, 1), np.float16)
    guides[:, np.arange(width) % 16 < 8, :3] = 0.8
    noise = np.random.default_rng(1).gamma(4, 0.25, (height, width, 1))
    return (guides[..., :3] * noise).astype(np.float32), guides


def denoise(device, color, guides, **options):
    return color if open_image_denoise.denoise(device, color, guides, **options) else None


def test_noise_goes_while_texture_stays(device):
    color, guides = noisy_stripes()
    assert np.abs(color / guides[..., :3] - 1).mean() > 0.35
    assert np.abs(denoise(device, color, guides) / guides[..., :3] - 1).mean() < 0.05


def test_a_picture_does_not_depend_on_what_came_before(device):
    first = denoise(device, *noisy_stripes())
    denoise(device, *noisy_stripes(), exposure=50.0)
    assert np.array_equal(denoise(device, *noisy_stripes()), first)
    denoise(device, *noisy_stripes(width=17))
    assert np.array_equal(denoise(device, *noisy_stripes()), first)


def test_guides_of_another_size_are_refused(device):
    with pytest.raises(ValueError, match="one size"):
        denoise(device, noisy_stripes()[0], *noisy_stripes(width=17)[1:])


def test_it_stops_when_cancelled_and_asks_only_on_the_callers_thread(device):
    small = denoise(device, *noisy_stripes())
    threads, large = [], noisy_stripes(1920, height=1080)

    def tick():
        threads.append(threading.current_thread())
        if len(threads) == 3:
            raise CancelledError

    with pytest.raises(CancelledError):
        denoise(device, *large, tick=tick)
    assert threads == [threading.current_thread()] * 3
    assert np.array_equal(denoise(device, *noisy_stripes()), small)


def test_with_no_room_in_the_budget_it_gives_way_and_says_so():
    with Device("llvmpipe", memory_budget=32 << 20) as device:
        assert denoise(device, *noisy_stripes(640, height=360)) is None
        assert "memory budget" in take_warnings()[0]
        assert denoise(device, *noisy_stripes()) is not None
        assert not take_warnings()


def test_a_card_that_it_cannot_use_leaves_the_work_to_the_cpu():
    with Device("llvmpipe") as honest, Device("llvmpipe") as device:
        device.report.vendor = 0x10DE
        assert np.array_equal(denoise(device, *noisy_stripes()), denoise(honest, *noisy_stripes()))


def test_a_card_stays_open_between_pictures_and_closes_when_idle(monkeypatch):
    library, handles = open_image_denoise._library(), []

    def new_gpu(_):
        handles.append(library.oidnNewDevice(open_image_denoise._CPU))
        return handles[-1]

    monkeypatch.setattr(open_image_denoise._Denoiser, "_new_gpu", new_gpu)
    monkeypatch.setattr(open_image_denoise, "IDLE_SECONDS", 0.01)
    with Device("llvmpipe") as device:
        device.report.vendor = 0x10DE
        for count in 1, 2:
            with device.lock:
                assert all(denoise(device, *noisy_stripes()) is not None for _ in range(2))
                timer = device.singleton(open_image_denoise._Denoiser)._timer
            assert len(handles) == count
            timer.join()


MEMORY_AND_MODULES = """
import numpy as np
from meshlet_renderer.native_bridge.passes.post.open_image_denoise import denoise
from meshlet_renderer.native_bridge.vulkan.device import Device

def mebibytes(name):
    return next(int(it.split()[1]) >> 10 for it in open("/proc/self/status") if name in it)

color, guides = np.ones((768, 1280, 3), np.float32), np.ones((768, 1280, 6), np.float16)
with Device("llvmpipe", memory_budget=460 << 20) as device:
    device.report.vendor, device.report.mesh_shaders = 0x1002, False  # an RX 580
    denoise(device, color[:1], guides[:1])  # loads the library
    before = mebibytes("VmRSS")
    assert denoise(device, color, guides)
    print(mebibytes("VmHWM") - before, mebibytes("VmRSS") - before)
    print(*{it.split("_device_")[1][:3] for it in open("/proc/self/maps") if "ise_device_" in it})
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_it_keeps_to_the_budget_frees_its_memory_and_loads_one_module():
    printed = subprocess.check_output([sys.executable, "-c", MEMORY_AND_MODULES], text=True)
    peak, kept, *modules = printed.split()
    assert int(peak) <= 460  # in one tile it takes 680
    assert int(kept) < 40
    assert modules == ["cpu"]
