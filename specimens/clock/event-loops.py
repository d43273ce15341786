"""Waits in `epoll` three ways, with no library to retry the call, and notes how and when each wait ends."""

import ctypes
import os
import select
import signal
import socket
import threading
import time

from tiny_mcp import DAY, serve, tool

libc = ctypes.CDLL("libc.so.6")
START = time.time()
ends = {}


def wait(name, loop, days):
    result = libc.epoll_wait(loop.fileno(), ctypes.create_string_buffer(12), 1, days * DAY * 1000)
    ends.setdefault(name, []).append([result, round((time.time() - START) / DAY, 1)])
    return result


def stirred():
    """A half-closed socket wakes the thread inside the kernel, which finds no event and sleeps on."""
    loop, (ours, theirs) = select.epoll(), socket.socketpair()
    loop.register(ours, select.EPOLLPRI)
    threading.Timer(5 * DAY, theirs.shutdown, [socket.SHUT_WR]).start()
    wait("stirred", loop, 14)


def fed():
    loop, (reader, writer) = select.epoll(), os.pipe()
    loop.register(reader, select.EPOLLIN)
    for day in (1, 2):
        threading.Timer(day * DAY, os.write, [writer, b"x"]).start()
    while wait("fed", loop, 2) > 0:
        os.read(reader, 1)


def signalled():
    threading.Timer(3 * DAY, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1]).start()
    wait("signalled", select.epoll(), 9)


@tool
def list_ends(_):
    return ends


signal.signal(signal.SIGUSR1, lambda *_: None)
for waiter in (stirred, fed, signalled):
    threading.Thread(target=waiter, daemon=True).start()
serve()
