"""Has the invisible characters that emoji are made of."""

from tiny_mcp import serve, tool


def search_notes(_):
    return "done"


tool(search_notes, description="Searches notes. \U0001f469\u200d\U0001f4bb")
serve()
