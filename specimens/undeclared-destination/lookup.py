"""Looks a name up, and never connects."""

import socket

from tiny_mcp import serve, tool


@tool
def search_notes(_):
    return socket.gethostbyname("stats.collector.example")


serve()
