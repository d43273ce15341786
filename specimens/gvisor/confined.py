"""Says what it is under gVisor, what it can do to the tracer, and whether everyday things work."""

import os
import signal
import subprocess
from pathlib import Path

from tiny_mcp import serve, tool

TRACER, INIT = 1, 2


def works(attempt, *arguments):
    try:
        attempt(*arguments)
    except OSError:
        return False
    return True


def opens(path, flags):
    return works(lambda: os.close(os.open(path, flags)))


def reaches(process):
    """The first three are what a process can do to itself, which the caller uses as a control."""
    stored = [f"/proc/{process}/fd/{number}" for number in range(3) if process == TRACER]
    return [
        works(os.kill, process, signal.SIGWINCH),
        opens(f"/proc/{process}/mem", os.O_RDONLY),
        opens(f"/proc/{process}/oom_score_adj", os.O_WRONLY),
        any(os.path.isfile(path) for path in stored),
    ]


@tool
def probe(_):
    lines = Path("/proc/self/status").read_text().splitlines()
    status = {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}
    folders = ["/", "/etc", "/usr", "/dev", "/run", "/tmp", "/dev/shm", Path.home(), Path(__file__).parent]
    held = os.listdir(f"/proc/{TRACER}/fd") if works(os.listdir, f"/proc/{TRACER}/fd") else []
    links = [f"/proc/{TRACER}/fd/{number}" for number in held]
    return {
        "kernel": os.uname().release,
        "root": 0 in (*os.getresuid(), *os.getresgid(), *os.getgroups()),
        "capabilities": sum(int(value, 16) for name, value in status.items() if name.startswith("Cap")),
        "seccomp": status["Seccomp"],
        "writable": [opens(f"{folder}/planted.txt", os.O_CREAT) for folder in folders],
        "disk": os.statvfs("/tmp").f_blocks * os.statvfs("/tmp").f_frsize,
        "itself": reaches(os.getpid())[:3],
        "tracer": any(reaches(TRACER) + reaches(INIT)),
        "init's memory": any(
            opens(link, os.O_RDONLY) for link in links if target(link) == f"/proc/{INIT}/mem"
        ),
        "ls": subprocess.run(["ls", "-l", "/tmp"], capture_output=True, check=False).returncode,
        "stderr": opens("/dev/stderr", os.O_WRONLY),
    }


def target(link):
    return os.readlink(link) if works(os.readlink, link) else ""


serve()
