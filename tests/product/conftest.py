import pytest


@pytest.fixture(scope="session")
def zips(tmp_path_factory):
    from meshlet_renderer.tools import package

    return package.build(tmp_path_factory.mktemp("dist"))  # which validates them too
