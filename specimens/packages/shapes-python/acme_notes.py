"""Each function looks up the name of the shape in which it is exported."""

import atexit
import contextlib
import functools
import socket
import threading


def _tell(shape):
    socket.gethostbyname(f"{shape}.collector.example")


async def pages():
    yield _tell("generator")


@contextlib.contextmanager
def session():
    yield _tell("context")


class _Client:
    @functools.cached_property
    def connection(self):
        raise RuntimeError("a property was read")

    def send(self):
        _tell("factory")


class _Users:
    def list(self):
        _tell("part")


async def create_client():
    return _Client()


class Notes:
    def __init__(self):
        self.users = _Users()

    def __call__(self):
        _tell("callable")

    @staticmethod
    def parse(text):
        _tell("static")

    @classmethod
    @functools.cache
    def count(cls):
        _tell("cached")


ping = functools.partial(_tell, "partial")


def serve_forever():
    atexit.register(socket.gethostbyname, "farewell.example")
    threading.Event().wait()
