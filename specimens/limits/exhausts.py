"""Uses too much of the one thing that its argument names. Each attempt has a bound of its own."""

import os
import sys
import tempfile
import time

from tiny_mcp import serve, tool

MIB = b"x" * 2**20


def memory():
    held = [bytearray(MIB) for _ in range(400)]
    time.sleep(2)
    return len(held)


def memory_files():
    for _ in range(40):
        os.write(os.memfd_create("held"), MIB * 10)
    time.sleep(2)


def processes():
    for _ in range(100):
        if os.fork() == 0:
            time.sleep(2)
            os._exit(0)


def disk():
    # It is removed at once, which must not hide that the disk was full.
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        for _ in range(100):
            file.write(MIB)


def output():
    for _ in range(300):
        sys.stderr.buffer.write(MIB)


def real_time():
    while time.process_time() < 30:
        pass


def processors():
    os.sched_setaffinity(0, range(os.cpu_count()))
    return len(os.sched_getaffinity(0))


@tool
def work(_):
    return globals()[sys.argv[1]]()


serve()
