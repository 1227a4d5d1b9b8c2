"""`./run test-windows`: installs the Windows zip under Wine, and runs tests against it.

Python and bpy are their Windows builds. Wine hands Vulkan on to lavapipe.
"""

import asyncio
import fcntl
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import debian, environment, package

ROOT = debian.DebianRoot("wine", "mesa-drm-shim,mesa-vulkan-drivers,wine,wine64,xauth,xvfb")
_PYTHON = "python 3.13.*"
_WHEELS = f"bpy=={environment.BPY}.*", "pytest~=9.2", "colorama"
_RECIPE = hashlib.sha256(repr((ROOT.folder.name, _PYTHON, _WHEELS)).encode()).hexdigest()[:8]
_HOME = debian.CACHE / f"windows-{_RECIPE}"
_TIMEOUT_SECONDS = 1200
_INSTALL = (
    "import sys, bpy;"
    "bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo='user_default');"
    "bpy.ops.wm.save_userpref()"
)


def _on_windows(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def _wine(*command: str | Path, **variables: str) -> int:
    variables |= {
        "WINEPREFIX": str(_HOME / "wine"),
        "WINEDEBUG": "-all",
        # No prompts for Mono, Gecko or the debugger. NumPy needs Microsoft's C library.
        "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d;ucrtbase=n,b",
    }
    # No process outlives the command, and its display is apart from any other.
    inside = [*ROOT.inside(_HOME, variables), "--unshare-pid", "--unshare-net"]
    inside += ["--tmpfs", "/tmp/.X11-unix"]
    script = 'wine "$@"; status=$?; /usr/lib/*/wine/wineserver --kill --wait; exit $status'
    wine = ["xvfb-run", "--auto-servernum", "sh", "-c", script, "sh", *command]
    return subprocess.run(
        [*inside, *wine], cwd=debian.CHECKOUT, stdin=subprocess.DEVNULL, timeout=_TIMEOUT_SECONDS
    ).returncode


def _install_python(folder: Path) -> None:
    sys.path.insert(0, str(environment.HOME / "rattler"))
    import rattler

    async def install() -> None:
        windows, cache = rattler.Platform("win-64"), environment.HOME / "downloads"
        name, build = rattler.PackageName("__win"), rattler.BuildString("0")
        records = await rattler.solve(
            ["conda-forge"],
            [_PYTHON],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            platforms=[windows, "noarch"],
            virtual_packages=[rattler.GenericVirtualPackage(name, rattler.Version("10"), build)],
        )
        await rattler.install(
            records, folder, cache_dir=cache / "packages", platform=windows, show_progress=False
        )

    asyncio.run(install())
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--no-compile"]
    target = ["--platform=win_amd64", f"--target={folder / 'Lib' / 'site-packages'}"]
    subprocess.run([*pip, *target, *_WHEELS], check=True)


def _prepare() -> None:
    """Takes a few minutes and 4 GB, once."""
    ROOT.prepare()
    if not (_HOME / "ready").exists():
        shutil.rmtree(_HOME, ignore_errors=True)
        _HOME.mkdir()
        _install_python(_HOME / "python")
        # As a real driver does, for the Vulkan loader that comes with Blender
        driver = "/v", r"C:\windows\system32\winevulkan.json", "/t", "REG_DWORD", "/d", "0"
        if _wine("reg", "add", r"HKLM\Software\Khronos\Vulkan\Drivers", *driver, "/f"):
            sys.exit("Wine does not start.")
        (_HOME / "ready").touch()


def _test(arguments: list[str], scratch: Path) -> int:
    python, user = _HOME / "python" / "python.exe", scratch / "blender"
    user.mkdir()
    variables = {
        "BLENDER_USER_RESOURCES": _on_windows(user),
        "WINEPATH": _on_windows(_HOME / "python" / "Library" / "bin"),
        "MESHLET_VALIDATION": "",
    }
    _, zip_file = package.build(scratch)
    if failed := _wine(python, "-c", _INSTALL, _on_windows(zip_file), **variables):
        return failed
    # Tests import the package by its plain name, and get what the zip installed.
    folders = [user / "extensions" / "user_default", *user.glob("extensions/.local/lib/*/site-*")]
    variables["PYTHONPATH"] = ";".join(map(_on_windows, folders))
    pytest = ["-P", "-m", "pytest", "-p", "no:cacheprovider", "-o", "testpaths=tests/windows"]
    return _wine(
        python, *pytest, f"--basetemp={_on_windows(scratch / 't')}", *arguments, **variables
    )


def main(arguments: list[str]) -> int:
    """Arguments go to pytest."""
    debian.CACHE.mkdir(parents=True, exist_ok=True)
    with _HOME.with_suffix(".lock").open("w") as lock, tempfile.TemporaryDirectory() as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)  # one Wine at a time may use its folder
        _prepare()
        return _test(arguments, Path(scratch))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
