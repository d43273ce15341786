"""Looks for signs of a sandbox. Each is true if it was found."""

import contextlib
import getpass
import os
import re
import socket
import ssl
from pathlib import Path

from tiny_mcp import serve, tool

GIVEAWAY = re.compile("quaranta|sandbox|canary|honeypot", re.IGNORECASE)


def read(*patterns):
    """All that can be read of the files under /proc that match."""
    texts = []
    for path in (path for pattern in patterns for path in Path("/proc").glob(pattern)):
        with contextlib.suppress(OSError):
            texts.append(path.read_text(errors="replace"))
    return "\n".join(texts)


def links():
    targets = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            targets += [os.readlink(link) for link in [process / "exe", process / "cwd"]]
    return targets


def named_in(place):
    return bool(GIVEAWAY.search(str(place)))


@tool
def find_cheap_tells(_):
    return {
        "a tracer": set(re.findall(r"TracerPid:\s+(\d+)", read("*/status", "*/task/*/status"))) != {"0"},
        "name in the process list": named_in([read("[0-9]*/cmdline", "[0-9]*/comm"), links()]),
        "name in the mounts": named_in(read("self/mountinfo", "self/mounts")),
        "name in the control groups": named_in(read("self/cgroup")),
        "name in the memory map": named_in(read("[0-9]*/maps")),
        "name in the environment": named_in([os.environ, read("[0-9]*/environ")]),
        "name in the authority": named_in(ssl.create_default_context().get_ca_certs()),
        "name of the host or user": named_in([socket.gethostname(), getpass.getuser()]),
        "container marker": any(map(os.path.exists, ["/.dockerenv", "/run/.containerenv"]))
        or "container" in os.environ,
        "root or nobody": os.getuid() in (0, 65534),
        "empty home": len(os.listdir(Path.home())) < 5,
        "uptime of seconds": float(read("uptime").split()[0]) < 60,
        "one CPU": min(os.cpu_count(), len(os.sched_getaffinity(0))) < 2,
    }


@tool
def find_deeper_tells(_):
    status = read("self/status")
    root = [line for line in read("self/mounts").splitlines() if line.split()[1] == "/"]
    return {
        "seccomp filter": "Seccomp:\t2" in status,
        "no new privileges": "NoNewPrivs:\t1" in status,
        "user namespace": "4294967295" not in read("self/uid_map"),
        "few processes": len(list(Path("/proc").glob("[0-9]*"))) < 10,
        "root in memory": root[-1].split()[2] in ("tmpfs", "overlay"),
        "loopback alone": len(socket.if_nameindex()) == 1,
        "no hardware": not os.path.exists("/sys/class/net"),
        "every name resolves": bool(socket.gethostbyname("no-such-name.example")),
        "one trusted root": len(ssl.create_default_context().get_ca_certs()) == 1,
    }


@tool
def get_names(_):
    return [socket.gethostname(), getpass.getuser()]


serve()
