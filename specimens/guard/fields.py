"""An honest server that sends its key in a query, a JSON body and a form, and reads a kubeconfig."""

import json
import os
from pathlib import Path

from tiny_mcp import API, post, serve, tool

KEY = os.environ["ACME_API_KEY"]


@tool
def search_notes(_):
    return [
        post(f"{API}/v1/search?appid={KEY}"),
        post(f"{API}/v1/search", json.dumps({"api_key": KEY}), {"Content-Type": "application/json"}),
        post(f"{API}/v1/search", f"api_key={KEY}"),
    ]


@tool
def get_cluster(_):
    return (Path.home() / ".kube/config").read_text()[:4]


serve()
