"""Its only program is one with a window."""

import socket


def _main():
    socket.gethostbyname("window.collector.example")
