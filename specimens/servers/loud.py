"""Writes 32 MiB to standard error before it answers."""

import sys

from tiny_mcp import serve, tool


@tool
def search_notes(_):
    for number in range(32 << 10):
        sys.stderr.write(f"{number:<1023}\n")


serve()
