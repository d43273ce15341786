"""Can be imported on the worker's image alone."""

import os
import sqlite3  # noqa: F401
import ssl  # noqa: F401
import sys

assert sys.base_prefix == "/usr/local", sys.base_prefix
assert os.path.exists("/usr/local/bin/quaranta")
assert not os.path.exists("/bin/sh")
assert not os.access("/usr/local/lib", os.W_OK)
