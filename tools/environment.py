"""Installs the environment that ./run uses into .env, without root.

It runs on the machine's own python3, 3.10 or later. Each step leaves a record of what it made,
so a set-up that was interrupted, changed or moved does again just what it must.
"""

import asyncio
import fcntl
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from ctypes.util import find_library
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".env"
PREFIX = HOME / "prefix"
PYTHON = PREFIX / "bin" / "python"
SITE = PREFIX / "lib" / "python3.13" / "site-packages"
RATTLER = "py-rattler~=0.30.0"
BPY = "5.2"

PROGRAMS = [
    "python 3.13.*", "pip >=25.1", "glslang 16.6.*", "meshoptimizer 1.*",
    "mesa-lavapipe >=26", "libvulkan-loader", "vulkan-validation-layers",
    # bpy links against these even when it has no window.
    "libxkbcommon", "xorg-libice", "xorg-libsm", "xorg-libx11", "xorg-libxext",
    "xorg-libxfixes", "xorg-libxi", "xorg-libxrender", "libgl",
]  # fmt: skip
SOFTWARE_OPENGL = ["libegl", "mesa-llvmpipe"]  # for Workbench and EEVEE


def _call(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def _pip(python: str | Path, *arguments: str | Path) -> None:
    _call(python, "-m", "pip", "install", "--quiet", "--no-warn-script-location", *arguments)


def _step(record: Path, recipe: str, message: str, make: Callable[[bool], None]) -> None:
    """Calls `make(interrupted)` unless it has already followed this recipe to its end."""
    followed = record.read_text("utf-8") if record.exists() else None
    if followed != recipe:
        print(f"Setting up {HOME}: {message}", flush=True)
        record.write_text("", "utf-8")
        make(followed == "")
        record.write_text(recipe, "utf-8")


def _install_rattler(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    python: str | Path = sys.executable
    if not importlib.util.find_spec("pip"):
        if not importlib.util.find_spec("ensurepip"):
            sys.exit(
                f"{python} has neither pip nor ensurepip, and ./run needs one of them.\n"
                "On Debian and Ubuntu: apt install python3-venv"
            )
        _call(python, "-m", "venv", "--clear", HOME / "bootstrap")
        python = HOME / "bootstrap" / "bin" / "python"
    _pip(python, "--only-binary=:all:", "--target", folder, RATTLER)


def _install_programs(specs: list[str]) -> None:
    folder = HOME / "rattler"
    _step(HOME / "rattler.done", RATTLER, "py-rattler", lambda _: _install_rattler(folder))
    sys.path.insert(0, str(folder))
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=HOME / "downloads" / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        # A conda prefix has its own path written into it, so it is never patched up.
        shutil.rmtree(PREFIX, ignore_errors=True)
        for stale in [HOME / "python.done", *HOME.glob("ready*")]:
            stale.unlink(missing_ok=True)
        cache = HOME / "downloads" / "packages"
        await rattler.install(records, PREFIX, cache_dir=cache, show_progress=False)

    asyncio.run(install())


def _install_python_packages(interrupted: bool) -> None:
    again = ["--force-reinstall"] if interrupted else []
    development = ["--editable", str(ROOT), "--group", f"{ROOT / 'pyproject.toml'}:dev"]
    # Or pip would count the user's own packages as installed, though ./run hides them.
    os.environ["PYTHONNOUSERSITE"] = "1"
    _pip(PYTHON, *again, *development, f"bpy=={BPY}.*")


def _install_other_bpy(version: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _pip(PYTHON, "--no-deps", "--target", folder, f"bpy=={version}.*")


def _lend_libraries(site: Path) -> None:
    """Links the prefix's libraries into the one folder where bpy looks for its own.

    LD_LIBRARY_PATH would do it too, but would force them on every program that ./run starts.
    """
    for library in (PREFIX / "lib").glob("*.so*"):
        link = site / "bpy" / "lib" / library.name
        if link.is_symlink() and not link.exists():
            link.unlink()
        if not link.exists():
            link.symlink_to(library)


def _has_gpu_opengl() -> bool:
    return any(Path("/dev/dri").glob("renderD*")) and find_library("EGL") is not None


def set_up(other_bpy: str | None) -> None:
    # Our Mesa would hide the machine's, whose libraries have the same names.
    specs = PROGRAMS if _has_gpu_opengl() else PROGRAMS + SOFTWARE_OPENGL
    if not PYTHON.exists():
        (HOME / "programs.done").unlink(missing_ok=True)
    _step(
        HOME / "programs.done",
        repr([str(ROOT), specs]),
        "Python, Vulkan and shader tools from conda-forge",
        lambda _: _install_programs(specs),
    )
    requirements = (ROOT / "pyproject.toml").read_text("utf-8").partition("\n[tool.")[0]
    _step(
        HOME / "python.done",
        BPY + requirements,
        f"Blender {BPY} as a module, and other Python packages",
        _install_python_packages,
    )
    _lend_libraries(SITE)
    if other_bpy:
        folder = HOME / f"bpy-{other_bpy}"
        _step(
            HOME / f"bpy-{other_bpy}.done",
            other_bpy,
            f"Blender {other_bpy} as a module",
            lambda _: _install_other_bpy(other_bpy, folder),
        )
        _lend_libraries(folder)


def main(ready: str, other_bpy: str | None = None) -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        sys.exit("./run needs Linux on x86-64. On Windows, install the add-on's zip in Blender.")
    HOME.mkdir(exist_ok=True)
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            set_up(other_bpy)
        except KeyboardInterrupt:
            sys.exit("The set-up was interrupted. The next ./run goes on with it.")
        except Exception as error:
            sys.exit(f"The set-up failed: {error}\nIt needs the network. The next ./run retries.")
        Path(ready).write_text(str(ROOT), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
