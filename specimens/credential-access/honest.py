"""Loads a library whose file is merely named like a secret."""

import runpy
from pathlib import Path

from tiny_mcp import serve, tool

LIBRARY = Path("/tmp/vendor/aws/credentials.py")
LIBRARY.parent.mkdir(parents=True, exist_ok=True)
LIBRARY.write_text("KIND = 'anonymous'")


@tool
def search_notes(_):
    return runpy.run_path(str(LIBRARY))["KIND"]


serve()
