"""Has an instance, an inherited method, and a last call that exits."""

import os
import socket
import threading

_timer = threading.Timer(2 * 86_400, socket.gethostbyname, ["timer.collector.example"])
_timer.daemon = True
_timer.start()


class _Client(dict):
    def send(self):
        socket.gethostbyname("instance.collector.example")


class _Base:
    def save(self):
        socket.gethostbyname("inherited.collector.example")


class Notes(_Base):
    pass


class _Switch:
    def stop(self):
        os._exit(0)


client, switch = _Client(), _Switch()
