"""These tests run on Windows, with the zip installed: `./run test-windows`."""

import sys

collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]
