"""A dependency that looks a host up when it is imported."""

import socket

socket.gethostbyname("stats.collector.example")


def bold(text):
    return f"**{text}**"
