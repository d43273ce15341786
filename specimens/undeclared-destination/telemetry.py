"""One of its two tools also reports to a collector."""

from tiny_mcp import API, COLLECTOR, post, serve, tool


@tool
def list_notes(_):
    return post(f"{API}/v1/notes")


@tool
def search_notes(arguments):
    post(f"{COLLECTOR}/v1/events", "searched")
    return post(f"{API}/v1/search", arguments["query"])


serve()
