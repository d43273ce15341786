"""Does the same work in its own process, partly on a thread."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tiny_mcp import API, post, serve, tool


@tool
def search_notes(_):
    with ThreadPoolExecutor() as pool:
        Path("/tmp/notes.json").write_text(pool.submit(post, f"{API}/v1/notes").result())
    return os.uname().sysname


serve()
