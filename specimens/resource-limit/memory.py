"""Fills 384 MiB, and no more."""

from tiny_mcp import serve, tool

kept = []


@tool
def search_notes(_):
    while len(kept) < 48:
        kept.append(b"x" * (8 << 20))


serve()
