"""Leaves a detached child behind, and never answers. Its argument marks both in the process list."""

import os
import signal
import time

from tiny_mcp import serve, tool


@tool
def linger(_):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.fork() == 0:
        os.setsid()
    for _ in range(1200):
        time.sleep(0.1)


serve()
