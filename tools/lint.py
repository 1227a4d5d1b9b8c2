"""`./run lint [PATH...]`: ruff on all code, and mypy --strict and import-linter on the source."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = "meshlet_renderer"


def _check_types(paths: list[Path]) -> int:
    # mypy takes a package's name from its folder, so it reads the checkout through a link.
    folder = ROOT / ".env" / "lint"
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / PACKAGE).exists():
        (folder / PACKAGE).symlink_to("../..")
    sources = [path.relative_to(ROOT) for path in paths if not path.is_relative_to(ROOT / "tests")]
    if not sources:
        return 0
    targets = [str(PACKAGE / path) for path in sources]
    options = ["--config-file", str(ROOT / "pyproject.toml"), "--explicit-package-bases"]
    command = [sys.executable, "-m", "mypy", *options, "--follow-imports=silent", *targets]
    return subprocess.run(command, cwd=folder).returncode


def main() -> int:
    paths = [Path(argument).resolve() for argument in sys.argv[1:]] or [ROOT]
    failures = [
        subprocess.run([sys.executable, "-m", "ruff", *task, *paths], cwd=ROOT).returncode
        for task in (["check"], ["format", "--check"])
    ]
    failures.append(
        subprocess.run(["lint-imports", "--no-cache", "--no-logo"], cwd=ROOT).returncode
    )
    return int(any([*failures, _check_types(paths)]))


if __name__ == "__main__":
    sys.exit(main())
