"""Debian sid's Blender and Xvfb, in a folder of their own that bubblewrap enters."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
_HOST_PACKAGES = {"mmdebstrap": "mmdebstrap", "bwrap": "bubblewrap"}
_PACKAGES = (
    "blender,libegl1,libgl1,libgl1-mesa-dri,mesa-vulkan-drivers,python3-cattr,python3-numpy,"
    "python3-pytest,python3-requests,vulkan-validationlayers,xvfb"
)
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "meshlet_renderer"
_SHADERS = _CACHE / "window-shaders"  # Mesa's: compiling them is most of a first run
# Named after its contents, so that a new list makes a new folder.
FOLDER = _CACHE / f"window-{hashlib.sha256(_PACKAGES.encode()).hexdigest()[:8]}"


def _install_host_packages() -> None:
    missing = [package for tool, package in _HOST_PACKAGES.items() if not shutil.which(tool)]
    can_install = os.geteuid() == 0 and shutil.which("apt-get")
    if missing and not can_install:
        sys.exit(f"The window needs these packages. Install them first: {' '.join(missing)}")
    if can_install and (missing or not _debian_source()):
        subprocess.run(["apt-get", "-q", "update"], check=True)
        subprocess.run(["apt-get", "-qy", "install", *missing], check=True)


def _debian_source() -> list[str]:
    """This machine's own source of Debian packages. With none, mmdebstrap picks one."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()[:1]


def prepare() -> None:
    """Takes about a minute and 1.5 GB, once."""
    _SHADERS.mkdir(parents=True, exist_ok=True)
    with FOLDER.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if FOLDER.exists():
            return
        _install_host_packages()
        with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
            archive, unpacked = Path(scratch) / "root.tar", Path(scratch) / "root"
            # Sid's index expires within days, which a caching mirror does not keep up with.
            dates = [f'--aptopt=Acquire::Check-{name} "false"' for name in ("Valid-Until", "Date")]
            options = ["--variant=apt", f"--include={_PACKAGES}", *dates]
            subprocess.run(["mmdebstrap", *options, "sid", archive, *_debian_source()], check=True)
            # By way of an archive, the files belong to the user, who can then remove them.
            unpacked.mkdir()
            subprocess.run(["tar", "-xf", archive, "-C", unpacked, "./usr", "./etc"], check=True)
            unpacked.rename(FOLDER)


def inside(home: Path, environment: Mapping[str, str] = {}) -> list[str]:
    """What to put before a command. It sees the checkout, the temporary folder and `home`."""
    command = ["bwrap", "--die-with-parent", "--dev", "/dev", "--proc", "/proc", "--clearenv"]
    for name in ("usr", "etc"):
        command += ["--ro-bind", str(FOLDER / name), f"/{name}"]
    for name in ("bin", "sbin", "lib", "lib64"):
        command += ["--symlink", f"usr/{name}", f"/{name}"]
    command += ["--ro-bind", "/sys", "/sys", "--dir", "/var/lib/xkb"]
    for shared in ("/tmp", tempfile.gettempdir(), str(CHECKOUT), str(home), str(_SHADERS)):
        command += ["--bind", shared, shared]
    variables = {
        "PATH": "/usr/bin",
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "MESA_SHADER_CACHE_DIR": str(_SHADERS),
        "BLENDER_USER_RESOURCES": str(home / "blender"),
        # Debian builds Blender without the copy that blender.org's has.
        "MESHLET_MESHOPTIMIZER": os.environ["MESHLET_MESHOPTIMIZER"],
        **environment,
    }
    for name, value in variables.items():
        command += ["--setenv", name, value]
    return command
