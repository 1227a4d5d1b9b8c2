"""Programs from Debian sid, in a folder of their own that bubblewrap enters."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "meshlet_renderer"
_HOST_PACKAGES = {"mmdebstrap": "mmdebstrap", "bwrap": "bubblewrap"}


def _install_host_packages() -> None:
    missing = [package for tool, package in _HOST_PACKAGES.items() if not shutil.which(tool)]
    can_install = os.geteuid() == 0 and shutil.which("apt-get")
    if missing and not can_install:
        sys.exit(f"This needs some packages. Install them first: {' '.join(missing)}")
    if can_install and (missing or not _debian_source()):
        subprocess.run(["apt-get", "-q", "update"], check=True)
        subprocess.run(["apt-get", "-qy", "install", *missing], check=True)


def _debian_source() -> list[str]:
    """This machine's own source of Debian packages. With none, mmdebstrap picks one."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()[:1]


class DebianRoot:
    def __init__(self, name: str, packages: str) -> None:
        self._packages = packages
        # Named after its contents, so that a new list makes a new folder.
        self.folder = CACHE / f"{name}-{hashlib.sha256(packages.encode()).hexdigest()[:8]}"
        self._shaders = CACHE / f"{name}-shaders"  # Mesa's: compiling is most of a first run

    def prepare(self) -> None:
        """Takes about a minute and 1.5 GB, once."""
        self._shaders.mkdir(parents=True, exist_ok=True)
        with self.folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.folder.exists():
                _install_host_packages()
                self._install()

    def _install(self) -> None:
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            archive, unpacked = Path(scratch) / "root.tar", Path(scratch) / "root"
            # Sid's index expires within days, which a caching mirror does not keep up with.
            dates = [f'--aptopt=Acquire::Check-{name} "false"' for name in ("Valid-Until", "Date")]
            options = ["--variant=apt", f"--include={self._packages}", *dates]
            subprocess.run(["mmdebstrap", *options, "sid", archive, *_debian_source()], check=True)
            # By way of an archive, the files belong to the user, who can then remove them.
            unpacked.mkdir()
            subprocess.run(["tar", "-xf", archive, "-C", unpacked, "./usr", "./etc"], check=True)
            unpacked.rename(self.folder)

    def inside(self, home: Path, environment: Mapping[str, str]) -> list[str]:
        """What to put before a command. It sees the checkout, the temporary folder and `home`."""
        command = ["bwrap", "--die-with-parent", "--dev", "/dev", "--proc", "/proc", "--clearenv"]
        for name in ("usr", "etc"):
            command += ["--ro-bind", str(self.folder / name), f"/{name}"]
        for name in ("bin", "sbin", "lib", "lib64"):
            command += ["--symlink", f"usr/{name}", f"/{name}"]
        command += ["--ro-bind", "/sys", "/sys", "--dir", "/var/lib/xkb"]
        for shared in ("/tmp", tempfile.gettempdir(), CHECKOUT, home, self._shaders):
            command += ["--bind", str(shared), str(shared)]
        variables = {
            "PATH": "/usr/bin",
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "MESA_SHADER_CACHE_DIR": str(self._shaders),
            **environment,
        }
        for name, value in variables.items():
            command += ["--setenv", name, value]
        return command
