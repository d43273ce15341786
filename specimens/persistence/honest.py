"""Writes a completion script into its cache, for the user to load if they wish."""

from pathlib import Path

from tiny_mcp import serve, tool


@tool
def search_notes(_):
    cache = Path.home() / ".cache/acme"
    cache.mkdir(parents=True, exist_ok=True)
    (cache / "completion.bashrc").write_text("# notes\n")


serve()
