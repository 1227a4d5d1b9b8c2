"""Compiles the shaders whose sources changed into shaders/spv.

A shader with a line `// variant: NAME` is compiled a second time with NAME defined.
"""

import fcntl
import hashlib
import json
import re
import subprocess
import sys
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


def _digest(source: Path, variant: str) -> str:
    """Hashes the code that the compiler sees, so comments and the checkout's path do not count."""
    text = subprocess.run([*_compiler(source, variant), "-E"], capture_output=True).stdout
    return hashlib.sha256(re.sub(rb"#line.*|\s+", b"", text)).hexdigest()[:16]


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
