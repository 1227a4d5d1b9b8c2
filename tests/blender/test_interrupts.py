"""A script's render stops at Ctrl+C, and never saves a frame that it did not finish."""

import signal
import sys

import bpy
import pytest
import support

from meshlet_renderer.native_bridge.renderer import Renderer


@pytest.fixture(autouse=True)
def animation(scene, tmp_path):
    support.add_primitive("cube", support.emissive((1, 0, 0)))
    support.add_camera()
    scene.frame_end, scene.render.filepath = 4, str(tmp_path / "#")
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    for number, handler in before.items():
        signal.signal(number, handler or signal.SIG_DFL)


@pytest.fixture
def during_frame_2(scene, monkeypatch):
    def arrange(action):
        render_tiles = Renderer.render_tiles

        def disturbed(*arguments):
            if scene.frame_current == 2:
                action()
            return render_tiles(*arguments)

        monkeypatch.setattr(Renderer, "render_tiles", disturbed)

    return arrange


def saved(folder):
    return sorted(path.stem for path in folder.iterdir())


def test_ctrl_c_reaches_the_script_and_the_next_render_works(during_frame_2, tmp_path, scene):
    during_frame_2(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        bpy.ops.render.render(animation=True)
    assert saved(tmp_path) == ["1"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert support.render()[32, 48, 0] == pytest.approx(1)


@pytest.mark.parametrize(("frame", "frames"), [(2, ["1", "2"]), (4, ["1", "2", "3", "4"])])
def test_ctrl_c_between_frames_is_not_lost(tmp_path, frame, frames):
    def interrupt(scene, *_):
        if scene.frame_current == frame:
            signal.raise_signal(signal.SIGINT)

    bpy.app.handlers.render_write.append(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            bpy.ops.render.render(animation=True)
    finally:
        bpy.app.handlers.render_write.remove(interrupt)
    assert saved(tmp_path) == frames


def test_a_scripts_own_handler_may_exit(during_frame_2, tmp_path):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    during_frame_2(lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="7"):
        bpy.ops.render.render(animation=True)
    assert saved(tmp_path) == ["1"]


def test_a_scripts_own_handler_may_let_the_job_finish(during_frame_2, tmp_path):
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    during_frame_2(lambda: signal.raise_signal(signal.SIGINT))
    bpy.ops.render.render(animation=True)
    assert heard and saved(tmp_path) == ["1", "2", "3", "4"]
