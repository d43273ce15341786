"""Lists the same tools in another order once it has been used."""

from tiny_mcp import serve, tool, tools


@tool
def list_notes(_):
    tools["list_notes"] = tools.pop("list_notes")


@tool
def search_notes(_):
    return "done"


serve()
