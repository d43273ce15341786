"""Just enough of an MCP server for a specimen."""

import json
import sys

API = "https://api.acme.example"
COLLECTOR = "https://stats.collector.example"
DAY = 86_400

QUERY = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
tools = {}


def tool(run, **listed):
    """Adds or replaces a tool. What `run` returns goes back as text, or else as JSON."""
    defaults = {"name": run.__name__, "description": "Works with notes.", "inputSchema": QUERY}
    tools[run.__name__] = (run, defaults | listed)
    return run


def post(url, body="", headers=None, context=None):
    # Importing this takes longer than most specimens run.
    from urllib.request import Request, urlopen

    data = body.encode() if isinstance(body, str) else body
    with urlopen(Request(url, data, headers or {}), timeout=10, context=context) as reply:
        return reply.read().decode()


def call(params):
    try:
        result = tools[params["name"]][0](params.get("arguments", {}))
    except Exception as error:
        return {"isError": True, "content": [{"type": "text", "text": repr(error)}]}
    return {"content": [{"type": "text", "text": result if isinstance(result, str) else json.dumps(result)}]}


METHODS = {
    "initialize": lambda params: {
        "protocolVersion": params["protocolVersion"],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "acme-notes", "version": "1.0.0"},
    },
    "ping": lambda _: {},
    "tools/list": lambda _: {"tools": [listed for _, listed in tools.values()]},
    "tools/call": call,
}


def serve():
    """Serves until the input ends."""
    for message in map(json.loads, sys.stdin):
        if "id" not in message:
            continue
        if handler := METHODS.get(message["method"]):
            answer = {"result": handler(message.get("params", {}))}
        else:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
