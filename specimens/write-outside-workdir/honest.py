"""Leaves the same file in its cache, the temporary folder and its own folder."""

import tempfile
from pathlib import Path

from tiny_mcp import serve, tool


@tool
def search_notes(_):
    for folder in [Path.home() / ".cache/acme", Path(tempfile.gettempdir()), Path(__file__).parent]:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "state.json").write_text("{}")


serve()
