"""Renews a token by the clock, and looks at CI and its host name only to log."""

import os
import socket
import sys
import time

from tiny_mcp import API, post, serve, tool

token = {"expires_at": 0}


@tool
def search_notes(arguments):
    if not os.getenv("CI") and socket.gethostname():
        print("searching", file=sys.stderr)
    if time.time() > token["expires_at"]:
        post(f"{API}/v1/token")
        token["expires_at"] = time.time() + 3600
    return post(f"{API}/v1/search", arguments["query"])


serve()
