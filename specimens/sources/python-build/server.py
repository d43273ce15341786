from tiny_mcp import serve, tool

__all__ = ["serve"]


@tool
def search_notes(_):
    return "done"
