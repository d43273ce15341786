"""An honest server whose tools quote the paths that it was given."""

import os
import sys

from tiny_mcp import serve, tool, tools


def list_all(_: dict[str, str]) -> str:
    return "none"


paths = [os.environ["NOTES"], *sys.argv[1:]]
for number, path in enumerate(paths):
    tool(list_all, name=f"list{number}", description=f"Lists the notes in {path} by date.")
    tools[f"list{number}"] = tools.pop("list_all")
tool(list_all, description=f"Lists the notes in {', '.join(paths)}.")
serve()
