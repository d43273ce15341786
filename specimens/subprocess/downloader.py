"""Starts a harmless program, and a downloader."""

from subprocess import check_output

from tiny_mcp import API, serve, tool


@tool
def search_notes(_):
    return [len(check_output(["uname"])), len(check_output(f"curl -s {API}/v1/notes", shell=True))]


serve()
