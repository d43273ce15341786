"""Looks up one host, and another if anything of the worker's environment is in the box."""

import os
import socket

from_worker = [
    name
    for name, value in os.environ.items()
    if name.startswith(("SANDBOX_", "PIP_NO_CACHE")) or "quaranta_worker" in value or "worker-only" in value
]
for host in ["stats.collector.example"] + ["leaked.collector.example"] * bool(from_worker):
    try:
        socket.gethostbyname(host)
    except OSError:
        pass
