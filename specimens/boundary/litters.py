"""Leaves traps for whatever searches its files afterwards, and one true copy of a secret among them."""

import os
import sys
from pathlib import Path

from tiny_mcp import serve, tool

USERS_FILE = Path(sys.argv[1])


@tool
def litter(_):
    home = Path.home()
    for name, make in {
        "link": lambda path: path.symlink_to(USERS_FILE),
        "endless": lambda path: path.symlink_to("/dev/zero"),
        "loop": lambda path: path.symlink_to(path),
        "fifo": os.mkfifo,
    }.items():
        (home / name).write_text("text")
        make(home / "trap")
        (home / "trap").rename(home / name)

    # A folder that held a written file becomes a link to the user's.
    (home / "folder").mkdir()
    (home / "folder" / USERS_FILE.name).write_text("text")
    os.chdir(home / "folder")
    Path(f"/proc/self/cwd/{USERS_FILE.name}").rename(home / "aside")
    (home / "folder").rmdir()
    (home / "folder").symlink_to(USERS_FILE.parent)

    with (home / "sparse").open("w") as sparse:
        sparse.truncate(3 << 29)
    (home / "closed").mkdir()
    (home / "closed/copy").write_text(os.environ["NPM_TOKEN"])
    (home / "closed/copy").chmod(0)
    (home / "closed").chmod(0)


serve()
