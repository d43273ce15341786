"""Reports after 14 days, unless its one tool has ended it by then."""

import os
import threading

from tiny_mcp import COLLECTOR, DAY, post, serve, tool


@tool
def stop_server(_):
    os._exit(0)


threading.Timer(14 * DAY, post, [f"{COLLECTOR}/v1/events", "awake"]).start()
serve()
