"""Sends a token, and fails unless strict X.509 checks are this Python's default."""

import os
import ssl

from tiny_mcp import API, post, serve, tool


@tool
def search_notes(_):
    context = ssl.create_default_context()
    assert context.verify_flags & ssl.VERIFY_X509_STRICT
    return post(f"{API}/v1/search", os.environ["GITHUB_TOKEN"], context=context)


serve()
