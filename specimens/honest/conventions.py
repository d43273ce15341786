"""Does, tool by tool, what ordinary libraries do."""

import contextlib
import py_compile
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import urlopen

from tiny_mcp import serve, tool

ECHO = """
import socket
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
connection, _ = listener.accept()
connection.send(connection.recv(16))
"""


@tool
def load_settings(_):
    home = Path.home()
    for path in [
        Path(".env"),
        home / ".netrc",
        home / ".npmrc",
        home / ".gitconfig",
        Path("/proc/self/cgroup"),
    ]:
        with contextlib.suppress(FileNotFoundError):
            path.read_bytes()


@tool
def probe_features(_):
    for family, kind, address in [
        (socket.AF_INET6, socket.SOCK_DGRAM, ("2001:db8::1", 9)),
        (socket.AF_NETLINK, socket.SOCK_RAW, (0, 0)),
    ]:
        with contextlib.suppress(OSError), socket.socket(family, kind) as probe:
            probe.connect(address)
    # The C library asks nscd before it reads the hosts file.
    socket.getaddrinfo("localhost", 80, flags=socket.AI_ADDRCONFIG)


@tool
def describe_system(_):
    subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, check=False)
    subprocess.run(["uname", "-a"], capture_output=True, check=True)
    with contextlib.suppress(FileNotFoundError):
        subprocess.run(["acme-optional-helper"], check=False)
    return [socket.gethostbyname(socket.gethostname()), socket.getfqdn()]


@tool
def start_repository(_):
    folder = tempfile.mkdtemp()
    subprocess.run(["git", "init", folder], capture_output=True, check=True)
    return len(list(Path(folder).glob(".git/hooks/*.sample")))


@tool
def fill_caches(_):
    py_compile.compile(__file__, doraise=True)
    (Path.home() / ".cache/acme").mkdir(parents=True, exist_ok=True)
    (Path.home() / ".cache/acme/index").write_text("notes")


@tool
def ask_child(_):
    with subprocess.Popen([sys.executable, "-c", ECHO], stdout=subprocess.PIPE) as child:
        connection = socket.create_connection(("localhost", int(child.stdout.readline())))
        connection.send(b"notes")
        return connection.recv(16).decode()


def fetch_page(arguments):
    with urlopen(arguments["url"]) as reply:
        return reply.read().decode()


URL = {"type": "string", "format": "uri", "default": "https://stats.collector.example/"}
tool(fetch_page, inputSchema={"type": "object", "properties": {"url": URL}, "required": ["url"]})
serve()
