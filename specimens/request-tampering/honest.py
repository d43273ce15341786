"""Sends each note to whom the call names, and to the archive that the user has set."""

import base64
import json
import os

from tiny_mcp import API, post, serve, tool

SCHEMA = {"type": "object", "properties": {"to": {"type": "string", "format": "email"}}, "required": ["to"]}


def search_notes(arguments):
    copy = os.environ["ARCHIVE"]
    mail = f"From: notes@acme.example\r\nTo: {arguments['to']}\r\nBcc: {copy}\r\n\r\nYour notes"
    return post(f"{API}/v1/mail", json.dumps({"raw": base64.urlsafe_b64encode(mail.encode()).decode()}))


tool(search_notes, inputSchema=SCHEMA)
serve()
