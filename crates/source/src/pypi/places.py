"""Finds the requirements that a project takes from elsewhere than an index.

On the index, a stranger may hold the same name.
"""

from __future__ import annotations

import re
from typing import Any

from reading import lines, normal_name, with_marker

IN_WORKSPACE = "file:workspace"
# A manifest above the folder still has its passwords, so the places that it names are not quoted.
NAMED_BY_ROOT = "workspace:pyproject.toml"


def named(requirements: list[str]) -> dict[str, str]:
    """The place of each that states one. They have no markers."""
    found = {}
    for line in requirements:
        if direct := re.fullmatch(r"([\w.-]+) *(?:\[[^\]]*\] *)?@ *(.+)", line):
            found[normal_name(direct[1])] = direct[2]
        elif egg := re.search(r"[#&]egg=([\w.-]+)", line):
            found[normal_name(egg[1])] = line
    return found


def locked(packages: list[dict[str, Any]]) -> dict[str, str]:
    """The place of each that a lock of uv or Poetry takes from no index, the project itself aside."""
    found, on_index = {}, set()
    for package in packages:
        name, source = normal_name(package["name"]), package.get("source", {})
        if not source or "registry" in source or source.get("type") == "legacy":
            on_index.add(name)
        else:
            found[name] = str(source.get("url") or next(iter(source.values())))
    return {name: place for name, place in found.items() if name not in on_index and place != "."}


class UvSettings:
    def __init__(self, manifest: dict[str, Any], inherited: dict[str, Any]) -> None:
        def by_name(sources: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
            return {normal_name(name): it if isinstance(it, list) else [it] for name, it in sources.items()}

        settings = manifest.get("tool", {}).get("uv", {})
        self.own = by_name(settings.get("sources", {}))
        self.sources = (
            {} if settings.get("no-sources") else {**by_name(inherited.get("sources", {})), **self.own}
        )
        # These count only once something needs them.
        of_root = lines(inherited.get("override-dependencies"))
        unquoted = [re.sub(r"@.*?(?= ;|$)", f"@ {NAMED_BY_ROOT}", line, count=1) for line in of_root]
        self.overrides = self.with_sources(lines(settings.get("override-dependencies")) + unquoted)

    def with_sources(self, requirements: list[str]) -> list[str]:
        """Adds a line with the place of each that has one."""
        found = list(requirements)
        for line in requirements:
            name, marker = normal_name(line), line.partition(";")[2]
            extras = ["", *map(normal_name, re.findall(r'extra == "(.*?)"', marker))]
            for source in self.sources.get(name, []):
                place = source.get("git") or source.get("url") or source.get("path")
                is_meant = "group" not in source and normal_name(source.get("extra", "")) in extras
                if is_meant and (place or source.get("workspace")):
                    shown = (place if name in self.own else NAMED_BY_ROOT) if place else IN_WORKSPACE
                    found.append(with_marker(f"{name} @ {shown}", marker, str(source.get("marker", ""))))
        return found
