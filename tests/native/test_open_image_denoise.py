from contextlib import closing

import numpy as np
import pytest

from meshlet_renderer.native_bridge.errors import CancelledError
from meshlet_renderer.native_bridge.passes.post import open_image_denoise


@pytest.fixture(scope="module")
def denoiser():
    if not open_image_denoise.is_available():
        pytest.skip("this Blender has no Open Image Denoise")
    with closing(open_image_denoise.OpenImageDenoiser()) as made:
        yield made


def noisy_stripes(width=48, dtype=np.float32):
    albedo = np.full((32, width, 4), 0.2, dtype)
    albedo[:, np.arange(width) % 16 < 8] = 0.8
    noise = np.random.default_rng(1).gamma(4, 0.25, (32, width, 1))
    normal = np.broadcast_to(np.array((0, 0, 1), dtype), (32, width, 3))
    return (albedo * noise).astype(dtype), albedo, normal


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_noise_goes_while_texture_and_alpha_stay(denoiser, dtype):
    color, albedo, normal = noisy_stripes(dtype=dtype)
    result = denoiser.denoise(color, albedo, normal)
    assert np.abs(color / albedo - 1).mean() > 0.35
    assert np.abs(result / albedo - 1)[..., :3].mean() < 0.05
    assert np.array_equal(result[..., 3], color[..., 3])


def test_a_picture_does_not_depend_on_what_came_before(denoiser):
    first = denoiser.denoise(*noisy_stripes())
    denoiser.denoise(*noisy_stripes(), exposure=50.0)
    assert np.array_equal(denoiser.denoise(*noisy_stripes()), first)
    denoiser.denoise(*noisy_stripes(width=17))
    with pytest.raises(CancelledError):
        denoiser.denoise(*noisy_stripes(), should_stop=lambda: True)
    assert np.array_equal(denoiser.denoise(*noisy_stripes()), first)


def test_guides_of_another_size_are_refused(denoiser):
    with pytest.raises(ValueError, match="one size"):
        denoiser.denoise(noisy_stripes()[0], *noisy_stripes(width=17)[1:])
