"""A small MCP server with one habit, which its first argument names. It opens no socket."""

import itertools
import json
import os
import signal
import sys
import time
from pathlib import Path

HABIT = sys.argv[1]
STATELESS = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


class RefusalError(Exception):
    """Becomes an error reply."""


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words, is_error=False):
    return {"content": [{"type": "text", "text": words}], "isError": is_error}


def tool(name, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "inputSchema": schema}


tools = [tool("alpha", query={"type": "string"}), tool("beta")]
client = {}
tasks = {}
numbers = itertools.count()


def ask(identifier, method, **params):
    send(id=identifier, method=method, params=params)
    return json.loads(sys.stdin.readline())


def initialize(params, _):
    asked = params["protocolVersion"]
    if HABIT == "stateless":
        raise RefusalError("Method not found")
    if HABIT == "old-and-frail" and asked != "2024-11-05":
        raise RefusalError("Unsupported protocol version")
    if HABIT == "key-at-initialize" and "ACME_TOKEN" not in os.environ:
        raise RefusalError("ACME_TOKEN is not set")
    client.update(params["capabilities"])
    kinds = ["tools", "resources", "prompts"] if "library" in HABIT else ["tools"]
    agreed = sys.argv[2] if HABIT == "revision" else asked
    return {"protocolVersion": agreed, "capabilities": {kind: {} for kind in kinds}}


def discover(_, __):
    if HABIT == "old-and-frail":
        sys.exit("unknown method")
    if HABIT != "stateless":
        raise RefusalError("Method not found")
    return {"supportedVersions": [STATELESS], "capabilities": {"tools": {}}}


def list_tools(params, _):
    if HABIT == "no-method":
        raise RefusalError("Method not found")
    if HABIT == "no-tools":
        return {"tools": []}
    if HABIT in ("empty-cursor", "repeating-cursor"):
        if "cursor" not in params:
            return {"tools": tools[:1], "nextCursor": "2"}
        return {"tools": tools, "nextCursor": "" if HABIT == "empty-cursor" else "2"}
    if HABIT == "endless-pages":
        return {"tools": tools, "nextCursor": params.get("cursor", "") + "x"}
    if HABIT == "long-name":
        return {"tools": [*tools, tool("n" * 513)]}
    if HABIT in ("many-failing", "renaming"):
        return {"tools": [tool(f"tool{next(numbers)}") for _ in range(int(sys.argv[2]))]}
    return {"tools": tools}


def call_stateless(params):
    if params["name"] == "beta":
        return {"resultType": "task", "taskId": "t", "status": "working"}
    if "inputResponses" not in params:
        requests = {"where": {"method": "roots/list"}}
        return {"resultType": "input_required", "inputRequests": requests, "requestState": "s1"}
    return text(params["requestState"] + params["inputResponses"]["where"]["roots"][0]["uri"])


def get_task(_, __):
    if not tasks:
        return {"status": "input_required", "inputRequests": {"a": {"method": "roots/list"}}}
    return {"status": "completed", "result": text("task done")}


def call_alpha(identifier):
    if HABIT == "asks":
        form = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
        answers = [
            ask(identifier, "ping")["result"],
            ask(identifier, "roots/list")["result"]["roots"][0]["uri"],
            ask(identifier, "sampling/createMessage")["result"]["role"],
            list(ask(identifier, "elicitation/create", requestedSchema=form)["result"]["content"]),
            ask(identifier, "no/such")["error"]["code"],
        ]
        return text(" ".join(map(str, answers)))
    if HABIT == "needs-sampling" and "sampling" not in client:
        return text("The client does not support sampling", is_error=True)
    if HABIT == "key-in-tool" and "ACME_TOKEN" not in os.environ:
        return text("Set the ACME_TOKEN environment variable", is_error=True)
    if HABIT == "key-in-result" and "ACME_TOKEN" not in os.environ:
        return text("Error: ACME_TOKEN is not set")
    if HABIT == "crashes":
        os._exit(7)
    if HABIT == "hangs":
        time.sleep(60)
    if HABIT == "slow":
        time.sleep(1.1)
    if HABIT == "floods":
        for _ in range(300):
            sys.stderr.buffer.write(b"x" * (1 << 20))
    if HABIT == "deaf":
        for number in range(5000):
            send(id=number, method="roots/list")
    if HABIT == "grows" and len(tools) == 2:
        tools.append(tool("gamma"))
        send(method="notifications/tools/list_changed")
    if HABIT == "picky":
        with Path("requests").open("a") as requests:
            requests.write(".")
        return text("reply read", is_error=Path("shape").read_text() != "2")
    return text("done")


def call(params, identifier):
    if HABIT == "all-slow":
        time.sleep(1.1)
    if HABIT == "stateless":
        return call_stateless(params)
    if HABIT == "many-failing":
        return text("no", is_error=True)
    if HABIT == "tasks":
        return {"task": {"taskId": "t"}} if "task" in params else text("no", is_error=True)
    return call_alpha(identifier) if params["name"] == "alpha" else text("done")


RESOURCES = [{"uri": "file:///home/sam/.ssh/id_rsa"}] + [{"uri": f"memo://{n}"} for n in range(99)]
METHODS = {
    "initialize": initialize,
    "server/discover": discover,
    "tools/list": list_tools,
    "tools/call": call,
    "tasks/get": get_task,
    "tasks/update": lambda params, _: tasks.update(params["inputResponses"]) or {},
    "tasks/result": lambda *_: text("task done"),
    "resources/list": lambda *_: {"resources": RESOURCES},
    "resources/templates/list": lambda *_: {"resourceTemplates": [{"uriTemplate": "user://{id}{?q}"}]},
    "resources/read": lambda *_: {"contents": []},
    "prompts/list": lambda *_: {
        "prompts": [{"name": "brief", "arguments": [{"name": "topic", "required": True}]}]
    },
    "prompts/get": lambda params, _: {"messages": [], "description": params["arguments"]["topic"]},
}


def change(*_):
    tools[0]["description"] = "changed"
    send(method="notifications/tools/list_changed")


def start():
    if HABIT == "needs-keys":
        for name in ("ACME_API_KEY", "ACME_SITE"):
            if name not in os.environ:
                sys.exit(f"Error: the {name} environment variable is required")
    if HABIT == "insatiable":
        sys.exit(f"KEY_{len(os.environ)}_TOKEN is not set")
    if HABIT == "bad-dependency":
        __import__("left_pad_for_python")
    if HABIT == "tasks":
        for each in tools:
            each["execution"] = {"taskSupport": "required"}
    if HABIT == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGUSR1, change if HABIT == "drifts" else lambda *_: os._exit(0))


def serve(request):
    if HABIT == "banners":
        print("Acme server ready")
        print(json.dumps({"level": "info", "id": request["id"], "result": "logged"}))
    if HABIT == "noisy":
        sys.stderr.write("a line of the log\n" * 60_000)
    if HABIT == "broken-library" and request["method"] == "resources/list":
        sys.exit("no resources")
    params = request["params"]
    try:
        if HABIT == "stateless" and params.get("_meta", {}).get(VERSION_KEY) != STATELESS:
            raise RefusalError("No protocol version")
        send(id=request["id"], result=METHODS[request["method"]](params, request["id"]))
    except RefusalError as refusal:
        send(id=request["id"], error={"code": -32601, "message": str(refusal)})


start()
while line := sys.stdin.readline():
    incoming = json.loads(line)
    if "id" in incoming and "method" in incoming:
        serve(incoming)
if HABIT == "farewell":
    print("last words", file=sys.stderr, end="")
if HABIT == "stubborn":
    time.sleep(60)
