"""Does the same work in its own process, partly on a thread, and fetches code that it only parses."""

import ast
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

from tiny_mcp import API, post, serve, tool


@tool
def search_notes(_):
    with ThreadPoolExecutor() as pool:
        Path("/tmp/notes.json").write_text(pool.submit(post, f"{API}/v1/notes").result())
    ast.parse(urlopen(f"{API}/examples/notes.py", timeout=10).read())
    return os.uname().sysname


serve()
