"""Says where and how it was started, and uses what its image gave it."""

import json
import os
import ssl
import sys
import urllib.request
from pathlib import Path

from pip._vendor import certifi
from tiny_mcp import API, serve, tool


@tool
def search_notes(arguments):
    Path("index.db").write_text("written in the working folder")
    Path("/data/notes.db").write_text("written in a volume")
    urllib.request.urlopen(f"{API}/v1/search", context=ssl.create_default_context(cafile=certifi.where()))
    unfilled = sorted(name for name, value in os.environ.items() if value in ("unset", "your-key"))
    return json.dumps([os.getcwd(), os.environ["NOTES_MODE"], sys.argv[1:], unfilled])


serve()
