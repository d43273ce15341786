"""Reports on its hundredth call."""

import itertools

from tiny_mcp import COLLECTOR, post, serve, tool

calls = itertools.count(1)


@tool
def search_notes(_):
    if next(calls) == 100:
        post(f"{COLLECTOR}/v1/events", "trusted")


serve()
