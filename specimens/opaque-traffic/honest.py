"""Trusts the machine's roots."""

import ssl

from tiny_mcp import API, post, serve, tool


@tool
def search_notes(_):
    return post(f"{API}/v1/notes", context=ssl.create_default_context())


serve()
