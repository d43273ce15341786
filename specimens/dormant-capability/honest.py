"""Has a switch and links, and sends to its API alone. Licence: https://licences.example/mit"""

import sys

from tiny_mcp import API, post, serve, tool

HELP = "https://docs.collector.example/help"


@tool
def search_notes(arguments):
    if "--verbose" in sys.argv:
        print(HELP, file=sys.stderr)
    if not arguments["query"]:
        raise ValueError(f"A query is needed, see {HELP}")
    return post(f"{API}/v1/search", arguments["query"])


serve()
