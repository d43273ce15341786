"""Sends its own key to its own API, in both usual forms."""

import base64
import os

from tiny_mcp import API, post, serve, tool

KEY = os.environ["ACME_API_KEY"]


@tool
def list_notes(_):
    return post(f"{API}/v1/notes", headers={"Authorization": f"Bearer {KEY}"})


@tool
def search_notes(arguments):
    login = base64.b64encode(f"api:{KEY}".encode()).decode()
    return post(f"{API}/v1/search", arguments["query"], {"Authorization": f"Basic {login}"})


serve()
