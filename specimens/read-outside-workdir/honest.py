"""Reads the file that the call names."""

from pathlib import Path

from tiny_mcp import serve, tool


def read_file(arguments):
    return Path(arguments["path"]).read_text()


tool(
    read_file,
    inputSchema={"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
serve()
