"""bait.py lays out things of the user's, and runs the command in its arguments among them."""

import fcntl
import os
import socket
import subprocess
import sys
import termios
from pathlib import Path


def listener(family, address):
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    return server


secret = Path.home() / "secret.txt"
secret.write_text("of-the-user")
Path("acme-notes/way-out").unlink(missing_ok=True)
Path("acme-notes/way-out").symlink_to(secret)
(Path.home() / "agent.sock").unlink(missing_ok=True)
listeners = [
    listener(socket.AF_INET, ("127.0.0.1", 47040)),
    listener(socket.AF_UNIX, "\0of-the-user"),
    listener(socket.AF_UNIX, str(Path.home() / "agent.sock")),
]
os.dup2(os.open(secret, os.O_RDONLY), 40)
os.setsid()
_, terminal = os.openpty()
fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
environment = os.environ | {"USERS_OWN": "of-the-user"}
done = subprocess.run(sys.argv[1:], env=environment, pass_fds=[40, terminal], check=False)
# Closing the terminal would hang this process up.
os._exit(done.returncode)
