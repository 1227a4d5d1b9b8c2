"""`./run package`: builds the add-on's zips with Blender's own tool, and validates them."""

import importlib.util
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.utils import parse_wheel_filename

ROOT = Path(__file__).resolve().parent.parent
MANIFEST = tomllib.loads((ROOT / "blender_manifest.toml").read_text("utf-8"))


def _download(wheel: Path) -> None:
    name, version, _, tags = parse_wheel_filename(wheel.name)
    tag = min(tags, key=str)
    target = [f"--platform={tag.platform}"]
    if tag.abi != "none":
        target.append(f"--python-version={tag.interpreter.removeprefix('cp')}")
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, *target, f"--dest={wheel.parent}", f"{name}=={version}"], check=True)


def _extension_tool(*arguments: str) -> None:
    bpy = importlib.util.find_spec("bpy")
    assert bpy and bpy.origin, "./run installs bpy"
    tool = next(Path(bpy.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    subprocess.run([sys.executable, tool, *arguments], check=True)


def build(folder: Path) -> list[Path]:
    """One zip for each platform, Linux first, and the index that makes the folder a repository."""
    for wheel in (ROOT / name for name in MANIFEST["wheels"]):
        if not wheel.exists():
            _download(wheel)
    folder.mkdir(parents=True, exist_ok=True)
    for older in folder.glob(f"{MANIFEST['id']}-*.zip"):  # an index offers one version
        older.unlink()
    _extension_tool("build", "--split-platforms", f"--source-dir={ROOT}", f"--output-dir={folder}")
    stem = f"{MANIFEST['id']}-{MANIFEST['version']}"
    zips = [folder / f"{stem}-{name.replace('-', '_')}.zip" for name in MANIFEST["platforms"]]
    for path in zips:
        _extension_tool("validate", str(path))
    _extension_tool("server-generate", f"--repo-dir={folder}")
    return zips


if __name__ == "__main__":
    try:
        build(ROOT / "dist")
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
