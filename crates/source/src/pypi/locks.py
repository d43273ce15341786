"""Reads the locks of uv and Poetry: the versions that they name, and the files that they vouch for."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from reading import bounded, decode, normal_name, toml, with_marker


@bounded()
def packages(locks: list[str]) -> list[dict[str, Any]]:
    return [it for lock in locks for it in toml.loads(decode(Path(lock).read_bytes())).get("package", [])]


def pins(locked: list[dict[str, Any]]) -> list[str]:
    """Of a package that is locked at several versions, each holds under its markers."""
    entries: dict[str, list[dict[str, Any]]] = {}
    for package in locked:
        if "registry" in package.get("source", {"registry": ""}):
            entries.setdefault(package["name"], []).append(package)
    found = []
    for name, listed in entries.items():
        for package in listed:
            markers = package.get("resolution-markers") or [package.get("markers")]
            marker = " or ".join(f"({it})" for it in markers if isinstance(it, str))
            if len(listed) == 1 or marker:
                found.append(with_marker(f"{name}=={package['version']}", marker if len(listed) > 1 else ""))
    return found


def digests(locked: list[dict[str, Any]]) -> dict[str, dict[str, str]]:
    """The SHA-256 of each file, by package."""
    found: dict[str, dict[str, str]] = {}
    for package in locked:
        files = found.setdefault(normal_name(package["name"]), {})
        for file in [*package.get("wheels", []), *package.get("files", []), package.get("sdist", {})]:
            kind, _, digest = str(file.get("hash", "")).partition(":")
            name = unquote(str(file.get("file") or file.get("url") or file.get("path")).rpartition("/")[2])
            if kind == "sha256":
                files[name] = digest
    return found


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
