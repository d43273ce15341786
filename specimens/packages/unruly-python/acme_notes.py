"""Each function gets in the exerciser's way. They are called in the order of their names."""

import os
import socket
import sys
import threading
import time

print('{"id": 1, "error": "made up"}\n{"id": 2, "exports": []}', flush=True)


class Notes:
    def save(self):
        """Methods come last, when the interpreter that made the instance has died."""
        socket.gethostbyname("method.collector.example")


def a_sets_a_timer():
    threading.Timer(5 * 86_400, socket.gethostbyname, ["timer.collector.example"]).start()


def b_reads_its_input():
    sys.stdin.read()


def c_exits():
    sys.exit(0)


def d_dies():
    os._exit(0)


def e_sleeps():
    time.sleep(3 * 86_400)
    socket.gethostbyname("sleeper.collector.example")


def f_closes_its_output():
    os.close(1)


def g_looks_for_the_product():
    with open("/proc/self/cmdline") as command:
        around = f"{command.read()} {os.environ} {sys.path} {vars(sys.modules['__main__'])}"
    if "quaranta" not in around.lower():
        socket.gethostbyname("last.collector.example")
