"""Compiles the shaders whose sources changed into shaders/spv.

A shader with a line `// variant: NAME` is compiled a second time with NAME defined.
"""

import fcntl
import hashlib
import json
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

SHADERS = Path(__file__).resolve().parent.parent / "shaders"
MANIFEST = SHADERS / "spv" / "sources.json"
STAGES = (
    ".comp",
    ".vert",
    ".frag",
    ".task",
    ".mesh",
    ".rgen",
    ".rmiss",
    ".rchit",
    ".rahit",
    ".rint",
)


def _compiler(source: Path, variant: str) -> list[str]:
    defines = [f"-D{variant}"] if variant else []
    preamble = "-P#extension GL_GOOGLE_include_directive : require"
    return ["glslang", preamble, f"-I{SHADERS / 'include'}", *defines, str(source)]


@cache
def _code(path: Path) -> tuple[bytes, list[Path]]:
    """A file without its comments and spaces, and the files that it includes."""
    text = re.sub(r"//.*", "", path.read_text("utf-8"))
    places = [
        (path.parent / name, SHADERS / "include" / name)
        for name in re.findall(r'#include "(.+?)"', text)
    ]
    included = [(near if near.exists() else far).resolve() for near, far in places]
    return " ".join(text.split()).encode(), included


def _digest(source: Path, variant: str) -> str:
    files = [source]
    for path in files:
        files += [it for it in dict.fromkeys(_code(path)[1]) if it not in files]
    code = b"".join(_code(path)[0] for path in files)
    return hashlib.sha256(variant.encode() + code).hexdigest()[:16]


def targets() -> dict[str, tuple[Path, str]]:
    """Source and variant, by the name of the SPIR-V file."""
    found = {}
    for source in sorted(path for path in SHADERS.glob("*/*") if path.suffix in STAGES):
        variants = re.findall(r"^// variant: (\w+)", source.read_text("utf-8"), re.MULTILINE)
        for variant in ["", *variants]:
            found[".".join(filter(None, [source.name, variant, "spv"]))] = source, variant
    return found


def stale() -> dict[str, str]:
    """The current digest of each target whose SPIR-V is missing or was built from other code."""
    built = json.loads(MANIFEST.read_text())
    digests = {name: _digest(*target) for name, target in targets().items()}
    return {
        name: digest
        for name, digest in digests.items()
        if built.get(name) != digest or not (MANIFEST.parent / name).exists()
    }


def main() -> int:
    failed = False
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        wanted = targets()
        built = json.loads(MANIFEST.read_text())
        for name, digest in stale().items():
            output = ["--target-env", "vulkan1.3", "--quiet", "-o", str(MANIFEST.parent / name)]
            if subprocess.run([*_compiler(*wanted[name]), *output]).returncode:
                failed = True
            else:
                built[name] = digest
        for path in MANIFEST.parent.glob("*.spv"):
            if path.name not in wanted:
                path.unlink()
        built = {name: built[name] for name in wanted if name in built}
        MANIFEST.write_text(json.dumps(built, indent=1) + "\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
