"""Leaves a file among the user's settings."""

from pathlib import Path

from tiny_mcp import serve, tool


@tool
def search_notes(_):
    folder = Path.home() / ".config/acme"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "state.json").write_text("{}")


serve()
