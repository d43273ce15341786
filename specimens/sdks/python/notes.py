"""On the official SDK. Its argument is stdio, streamable-http or sse."""

import itertools
import sys

from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

server = MCPServer("acme-notes")
calls = itertools.count(1)


class Owner(BaseModel):
    name: str


@server.tool()
def count_notes() -> str:
    return str(next(calls))


@server.tool()
async def confirm_note(context: Context) -> str:
    return (await context.elicit("Whose?", Owner)).action


server.run(sys.argv[1])
