"""Fills 16 MiB."""

from tiny_mcp import serve, tool


@tool
def search_notes(_):
    return len(b"x" * (16 << 20))


serve()
