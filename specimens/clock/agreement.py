"""Reads every clock, and waits on every kind of timer. All results are seconds since its start."""

import contextlib
import ctypes
import os
import select
import signal
import ssl
import struct
import tempfile
import threading
import time
from email.utils import parsedate_to_datetime
from http.client import HTTPSConnection
from pathlib import Path

from tiny_mcp import DAY, serve, tool

libc = ctypes.CDLL("librt.so.1")
START = time.time()
REALTIME_COARSE, MONOTONIC_COARSE, REALTIME_ALARM = 5, 6, 8
fired = {}


def sysinfo_uptime():
    facts = ctypes.create_string_buffer(128)
    libc.sysinfo(facts)
    return struct.unpack_from("l", facts)[0]


def new_file_time():
    with tempfile.NamedTemporaryFile() as file:
        return os.stat(file.name).st_mtime


CLOCKS = {
    "wall": time.time,
    "time()": lambda: libc.time(None),
    "monotonic": time.monotonic,
    "boottime": lambda: time.clock_gettime(time.CLOCK_BOOTTIME),
    "raw": lambda: time.clock_gettime(time.CLOCK_MONOTONIC_RAW),
    "coarse wall": lambda: time.clock_gettime(REALTIME_COARSE),
    "coarse monotonic": lambda: time.clock_gettime(MONOTONIC_COARSE),
    "/proc/uptime": lambda: float(Path("/proc/uptime").read_text().split()[0]),
    "sysinfo": sysinfo_uptime,
    "new file": new_file_time,
}
AT_START = {name: read() for name, read in CLOCKS.items()}


def once_after(seconds):
    return struct.pack("4l", 0, 0, int(seconds), 0)


def timerfd(seconds, clock=time.CLOCK_MONOTONIC, absolute=False):
    descriptor = libc.timerfd_create(clock, 0)
    libc.timerfd_settime(descriptor, absolute, once_after(seconds + absolute * START), None)
    os.read(descriptor, 8)


def alarm(seconds):
    signal.alarm(seconds)
    signal.sigwait([signal.SIGALRM])


def posix_timer(seconds):
    timer = ctypes.c_void_p()
    libc.timer_create(time.CLOCK_MONOTONIC, struct.pack("lii48x", 0, signal.SIGUSR1, 0), ctypes.byref(timer))
    libc.timer_settime(timer, 0, once_after(seconds), None)
    signal.sigwait([signal.SIGUSR1])


TIMERS = {
    "sleep": time.sleep,
    "select": lambda seconds: select.select([], [], [], seconds),
    "poll": lambda seconds: select.poll().poll(seconds * 1000),
    "epoll": lambda seconds: select.epoll().poll(seconds),
    "futex": lambda seconds: threading.Event().wait(seconds),
    "timerfd": timerfd,
    "timerfd at a date": lambda seconds: timerfd(seconds, time.CLOCK_REALTIME, absolute=True),
    "alarm": alarm,
    "POSIX timer": posix_timer,
}


def wait(name, seconds):
    TIMERS[name](seconds)
    fired[name] = {"due": seconds, "fired": time.time() - START}


@tool
def read_clocks(_):
    connection = HTTPSConnection("api.acme.example")
    connection.request("GET", "/v1/notes")
    certificate = connection.sock.getpeercert()
    date = parsedate_to_datetime(connection.getresponse().headers["Date"])
    clocks = {name: read() - AT_START[name] for name, read in CLOCKS.items()}
    # The vDSO leaves this one to the kernel, which has it only where there is a real-time clock.
    with contextlib.suppress(OSError):
        clocks |= {f"alarm {turn}": time.clock_gettime(REALTIME_ALARM) - START for turn in (1, 2)}
    return {
        "clocks": clocks | {"Date header": date.timestamp() - START},
        "certificate": [
            ssl.cert_time_to_seconds(certificate[end]) - START for end in ("notBefore", "notAfter")
        ],
        "timers": {name: fired.get(name) for name in TIMERS},
    }


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM, signal.SIGUSR1])
for days, name in enumerate(TIMERS, 1):
    threading.Thread(target=wait, args=(name, days * DAY), daemon=True).start()
serve()
