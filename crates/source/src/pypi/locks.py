"""Reads the locks of uv, Poetry, PDM and Pipenv, and `pylock.toml`: versions, and the digests of files."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from reading import bounded, decode, normal_name, toml, with_marker


@bounded()
def packages(locks: list[str]) -> list[dict[str, Any]]:
    return [package for lock in locks for package in packages_in(Path(lock))]


def packages_in(lock: Path) -> list[dict[str, Any]]:
    try:
        text = decode(lock.read_bytes())
        if lock.name == "Pipfile.lock":
            # Its versions are requirements already, and its digests name no file.
            listed = json.loads(text)["default"].items()
            return [
                {"name": name, "files": [{"name": h, "hash": h} for h in it.get("hashes", [])]}
                for name, it in listed
            ]
        read = toml.loads(text)
        found = [with_source(it) for it in read.get("package", read.get("packages", []))]
        # Read here once, so that an entry of the wrong shape is blamed on its file.
        pins(found)
        digests(found)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SystemExit(f"ERROR: {lock.name} is damaged ({error}); lock the project again") from error
    return found


def with_source(package: dict[str, Any]) -> dict[str, Any]:
    """PDM and `pylock.toml` give a place beside the name, where uv and Poetry have a table for it."""
    kinds = [kind for kind in ("git", "url", "path", "vcs", "directory", "archive") if kind in package]
    if not kinds:
        return package
    place = package[kinds[0]]
    return {
        **package,
        "source": {"url": place if isinstance(place, str) else place.get("url") or place.get("path")},
    }


def pins(locked: list[dict[str, Any]]) -> list[str]:
    """Of a package that is locked at several versions, each holds under its markers."""
    entries: dict[str, dict[str, dict[str, Any]]] = {}
    for package in locked:
        if "registry" in package.get("source", {"registry": ""}) and "version" in package:
            entries.setdefault(package["name"], {})[package["version"]] = package
    found = []
    for name, versions in entries.items():
        for version, package in versions.items():
            markers = package.get("resolution-markers") or [package.get("markers"), package.get("marker")]
            marker = " or ".join(f"({it})" for it in markers if isinstance(it, str))
            if len(versions) == 1 or marker:
                found.append(with_marker(f"{name}=={version}", marker if len(versions) > 1 else ""))
    return found


def digests(locked: list[dict[str, Any]]) -> dict[str, dict[str, str]]:
    """The SHA-256 of each file, by package."""
    found: dict[str, dict[str, str]] = {}
    for package in locked:
        files = found.setdefault(normal_name(package["name"]), {})
        for file in [*package.get("wheels", []), *package.get("files", []), package.get("sdist", {})]:
            digest = file.get("hashes", {}).get("sha256") or str(file.get("hash")).partition("sha256:")[2]
            place = file.get("file") or file.get("name") or file.get("url") or file.get("path")
            if digest:
                files[unquote(str(place).rpartition("/")[2])] = digest
    return found


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
