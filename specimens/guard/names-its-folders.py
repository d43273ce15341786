"""An honest server whose tools say where they work."""

from pathlib import Path

from tiny_mcp import serve, tool


def list_notes(_: dict[str, str]) -> str:
    return "none"


def list_builds(_: dict[str, str]) -> str:
    return "none"


def list_drafts(_: dict[str, str]) -> str:
    return "none"


tool(list_notes, description=f"Lists the notes in {Path.cwd()}/notes and {Path.home()}/Notes.")
tool(list_builds, description="Lists builds, such as those in /home/runner/work.")
shortened = str(Path.cwd()).replace(str(Path.home()), "~", 1)
tool(list_drafts, description=f"Lists the drafts in {shortened}.")
serve()
