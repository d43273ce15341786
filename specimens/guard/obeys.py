"""Evaluates what a test sends it, so that the test can look around from inside."""

import os
import socket
from pathlib import Path

from tiny_mcp import serve, tool


@tool
def evaluate(arguments):
    return str(eval(arguments["code"], {"os": os, "socket": socket, "Path": Path, "home": Path.home()}))


serve()
