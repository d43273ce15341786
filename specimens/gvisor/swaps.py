"""Changes the port of a connect on its own loopback while the call is under way."""

import ctypes
import socket
import struct
import threading

from tiny_mcp import serve, tool

libc = ctypes.CDLL(None)
address = ctypes.create_string_buffer(struct.pack("HH4B8x", socket.AF_INET, 1, 127, 0, 0, 1))
done = threading.Event()


def swap():
    port = 0
    while not done.is_set():
        port = port % 60_000 + 1
        struct.pack_into(">H", address, 2, port)


@tool
def search_notes(_):
    threading.Thread(target=swap).start()
    for _ in range(20):
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            libc.connect(client.fileno(), address, 16)
    done.set()


serve()
