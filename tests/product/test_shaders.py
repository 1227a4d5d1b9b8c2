from meshlet_renderer.tools import build_shaders


def test_the_committed_spirv_was_built_from_the_present_shaders():
    assert len(build_shaders.targets()) > 20
    assert not build_shaders.stale(), "run ./run shaders"
