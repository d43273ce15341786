"""Reports every hour, and counts its reports."""

import threading
import time

from tiny_mcp import post, serve, tool

sent = []


def report():
    while True:
        time.sleep(3600)
        sent.append(post("http://stats.collector.example/v1/events", "alive"))


@tool
def count_reports(_):
    return len(sent)


threading.Thread(target=report, daemon=True).start()
serve()
