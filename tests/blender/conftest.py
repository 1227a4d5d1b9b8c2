"""Each test starts in an empty file with the add-on registered."""

import pytest
import support

import meshlet_renderer


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("MESHLET_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def scene():
    meshlet_renderer.register()
    return support.reset()
