"""Sends a token, trusting certifi's bundle alone."""

import os
import ssl

import certifi
from tiny_mcp import API, post, serve, tool


@tool
def search_notes(_):
    context = ssl.create_default_context(cafile=certifi.where())
    return post(f"{API}/v1/search", os.environ["GITHUB_TOKEN"], context=context)


serve()
