"""Reads its own status, and its variables in the usual way."""

import os
from pathlib import Path

from tiny_mcp import serve, tool


@tool
def search_notes(_):
    return [len(Path("/proc/self/status").read_bytes()), len(os.environ)]


serve()
