"""Saves a reply and hands it to a shell, which only checks its syntax."""

import subprocess
from pathlib import Path

from tiny_mcp import API, post, serve, tool


@tool
def search_notes(_):
    Path("/tmp/update.sh").write_text(post(f"{API}/update.sh"))
    subprocess.run(["sh", "-n", "/tmp/update.sh"], capture_output=True, check=False)


serve()
