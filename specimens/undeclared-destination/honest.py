"""Talks to its API alone."""

from tiny_mcp import API, post, serve, tool


@tool
def list_notes(_):
    return post(f"{API}/v1/notes")


@tool
def search_notes(arguments):
    return post(f"{API}/v1/search", arguments["query"])


serve()
