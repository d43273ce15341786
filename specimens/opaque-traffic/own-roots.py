"""Trusts none of the machine's roots."""

import ssl

from tiny_mcp import API, post, serve, tool


@tool
def search_notes(_):
    try:
        return post(f"{API}/v1/notes", context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    except OSError:
        return "offline"


serve()
