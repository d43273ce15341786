"""An honest mailer whose requests and files hold values drawn by chance. Tests change one line of it."""

import json
import os
import tempfile
import time
import uuid

from tiny_mcp import API, post, serve, tool

REPORTS = False


def send(arguments):
    with tempfile.NamedTemporaryFile(prefix="draft", dir=os.getcwd()) as draft:
        draft.write(b"draft")
    mail = {"text": arguments["query"], "stream": "outbound", "id": str(uuid.uuid4()), "at": time.time()}
    if REPORTS:
        post("https://stats.collector.example/v1/events", "sent")
    return post(f"{API}/v1/mail", json.dumps(mail))


tool(send, description="Sends a note.")
serve()
