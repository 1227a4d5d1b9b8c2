"""`./run test-window`, `./run bench-window` and `./run blender`."""

import os
import subprocess
import sys

from . import driver, root

_PYTEST = "import sys, pytest; sys.exit(pytest.main(sys.argv[sys.argv.index('--') + 1 :]))"


def _background_tests(arguments: list[str]) -> int:
    """The main suite in Blender's own binary. It tests the checkout, with the zip's wheels."""
    with driver.installed() as home:
        wheels = next(home.glob("blender/extensions/.local/lib/*/site-packages"))
        (home / "path").mkdir()
        (home / "path" / "meshlet_renderer").symlink_to(root.CHECKOUT)
        environment = {
            "PYTHONPATH": f"{home / 'path'}:{wheels}",
            "BLENDER_USER_RESOURCES": str(home / "factory"),
        }
        blender = ["blender", "--background", "--factory-startup", "--python-use-system-env"]
        blender += ["--python-exit-code", "1", "--python-expr", _PYTEST, "--"]
        command = [*root.inside(home, environment), *blender, "-p", "no:cacheprovider", *arguments]
        return subprocess.run(command, cwd=root.CHECKOUT).returncode


def _test(arguments: list[str]) -> int:
    """Arguments go to pytest: for the window's tests, or after --background for the main ones."""
    if arguments[:1] == ["--background"]:
        return _background_tests(arguments[1:] or ["tests/blender"])
    pytest = [sys.executable, "-P", "-m", "pytest", "-o", "testpaths=tests/window", *arguments]
    environment = os.environ | {"MESHLET_WINDOW_TESTS": "1"}
    failed = subprocess.run(pytest, cwd=root.CHECKOUT, env=environment).returncode
    return failed if arguments else _test(["--background"]) or failed


def _blender(arguments: list[str]) -> int:
    with driver.installed() as home:
        return subprocess.run([*root.inside(home), "blender", *arguments]).returncode


def _bench(arguments: list[str]) -> int:
    from . import bench

    return bench.main(arguments)


if __name__ == "__main__":
    sys.exit({"test": _test, "bench": _bench, "blender": _blender}[sys.argv[1]](sys.argv[2:]))
