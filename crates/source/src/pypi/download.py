"""Runs the user's `pip download` so that it builds nothing and dials only the configured indexes.

The job is read from job.json, and the answer written to answer.json, in the current folder.
"""

from __future__ import annotations

import collections
import dataclasses
import importlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import locks
import places
import reading

# A requirement of the project's own folder, perhaps with extras.
ITSELF = re.compile(r"(?:-e *|--editable[ =]+)?\./?(?:\[([^\]]*)\])?")
unfetched: list[str] = []
# The places of packages that are not to be taken from the index, whatever needs them.
elsewhere: dict[str, str] = {}
# The names that the user asked the index for, which overrules that.
typed: set[str] = set()
# The projects that are built in the box.
local: set[str] = set()


def internal(module: str) -> Any:
    return importlib.import_module(f"pip.{module}")


def refuse_programs(event: str, args: tuple[Any, ...]) -> None:
    """Every build and every version control client needs a process, whatever pip's release."""
    if event == "subprocess.Popen" and os.path.basename(args[0]) == "keyring":
        return
    if event in ("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.fork"):
        raise PermissionError("no program may start while fetching")


def parse(line: str) -> Any:
    return internal("_vendor.packaging.requirements").Requirement(line)


def applying(requirements: list[str], extras: Iterable[str] = ()) -> list[str]:
    """Those whose marker holds, without it. A line that cannot be read stays as it is."""
    found = []
    for line in requirements:
        try:
            # Some releases of pip refuse a line with a relative path, whatever its marker.
            if " ; " in line:
                bare, _, written = line.partition(" ; ")
                marker = internal("_vendor.packaging.markers").Marker(written)
            else:
                parsed = parse(line)
                marker, parsed.marker = parsed.marker, None
                bare = str(parsed)
            if not marker or any(marker.evaluate({"extra": it}) for it in ("", *extras)):
                found.append(bare.strip())
        except ValueError:
            found.append(line)
    return found


def is_plain(line: str) -> bool:
    try:
        # pip would take a slash for a path, and stop at a marker that could not be evaluated.
        return not (parse(line).url or parse(line).marker or "/" in line)
    except ValueError:
        return False


def keep_off_index(found: dict[str, str]) -> None:
    elsewhere.update({name: place for name, place in found.items() if name not in typed})


def from_index(requirements: list[str], owner: str, extras: Iterable[str] = ()) -> list[str]:
    """Keeps what names a package of the index, and reports the rest."""
    kept = []
    lines = [line for line in applying(requirements, extras) if reading.normal_name(line) not in local]
    keep_off_index(places.named(lines))
    for line in lines:
        if (name := reading.normal_name(line)) in elsewhere:
            unfetched.append(f"{name} ({elsewhere[name]}), needed by {owner}")
        elif is_plain(line):
            kept.append(str(parse(line)))
        elif not typed & places.named([line]).keys():
            unfetched.append(f"{line}, needed by {owner}")
    return kept


@reading.bounded()
def with_project(
    project: reading.Declared, manifest: dict[str, Any], listed: list[str]
) -> tuple[list[str], set[str]]:
    """All requirements but those of the project itself, and the extras that those ask for."""
    offered = ["", *manifest.get("project", {}).get("optional-dependencies", {}), *project.extras()]
    declared = {reading.normal_name(extra): extra for extra in offered}

    def asked(line: str) -> set[str]:
        """Nothing if it names an extra that the project lacks: then it means a namesake."""
        found = re.match(r"([\w.-]+) *(?:\[([^\]]*)\]|;.*\bextra *==)", line)
        if not found or reading.normal_name(found[1]) != reading.normal_name(project.name):
            return set()
        names = set(map(reading.normal_name, (found[2] or "").split(",")))
        return {declared[name] for name in names} if names <= declared.keys() else set()

    own = [found[1] or "" for line in listed if (found := ITSELF.fullmatch(line))]
    extras = {declared.get(reading.normal_name(it), it.strip()) for it in ",".join(own).split(",")}
    referring = [line for line in project.requires if asked(line)]
    while more := {extra for line in applying(referring, extras) for extra in asked(line)} - extras:
        extras |= more
    others = [line for line in project.requires if not asked(line)]
    return [line for line in listed if not ITSELF.fullmatch(line)] + others, extras


def with_uv_sources(requirements: list[str], manifest: dict[str, Any], inherited: Any = None) -> list[str]:
    settings = places.UvSettings(manifest, inherited or {})
    keep_off_index(places.named(applying(settings.overrides)))
    return settings.with_sources(requirements)


def static_distribution(requirement: Any) -> Any:
    """Stands in for the build back end that pip would ask about an sdist."""
    declared = reading.from_archive(Path(requirement.local_file_path))
    stem = re.sub(r"\.(tar\.\w+|tgz|zip)$", "", requirement.link.filename)
    name, _, version = stem.rpartition("-")
    headers = [("Metadata-Version", "2.1"), ("Name", declared.name or name or stem)]
    headers.append(("Version", declared.version or (version if version[:1].isdigit() else "0")))
    headers += [("Requires-Python", declared.python)] if declared.python else []
    headers += [("Requires-Dist", line) for line in declared.requires]
    headers += [("Provides-Extra", extra) for extra in sorted(declared.extras())]
    folder = Path(tempfile.mkdtemp(), re.sub(r"[^\w.]+", "_", headers[1][1]) + ".dist-info")
    folder.mkdir()
    text = "".join(f"{key}: {' '.join(value.split())}\n" for key, value in headers)
    (folder / "METADATA").write_text(text, encoding="utf-8")
    requirement.metadata_directory = str(folder)
    if requirement.req is None:
        requirement._set_requirement()
    return requirement.get_dist()


def confine_pip() -> None:
    prepare = internal("_internal.operations.prepare")
    distribution = internal("_internal.metadata").select_backend().Distribution
    requirement = internal("_internal.req.req_install").InstallRequirement
    prepared, dependencies, create = (
        prepare._get_prepared_distribution,
        distribution.iter_dependencies,
        requirement.__init__,
    )

    def prepared_without_building(wanted: Any, *args: Any, **options: Any) -> Any:
        return prepared(wanted, *args, **options) if wanted.is_wheel else static_distribution(wanted)

    def dependencies_on_the_index(self: Any, *args: Any, **options: Any) -> Iterator[Any]:
        for dependency in dependencies(self, *args, **options):
            if reading.normal_name(dependency.name) in local:
                continue
            if place := dependency.url or elsewhere.get(reading.normal_name(dependency.name)):
                unfetched.append(f"{dependency.name} ({place}), needed by {self.canonical_name}")
            else:
                yield dependency

    def create_without_address(self: Any, *args: Any, **options: Any) -> None:
        create(self, *args, **options)
        if self.req and self.req.url and self.comes_from and not isinstance(self.comes_from, str):
            raise PermissionError(f"{self.req} is not a package of the configured index")

    prepare._get_prepared_distribution = prepared_without_building
    prepare.unpack_file = lambda *_args, **_options: None
    distribution.iter_dependencies = dependencies_on_the_index
    requirement.__init__ = create_without_address
    sys.addaudithook(refuse_programs)


def report_outages() -> None:
    """pip takes an index that is busy for one that lacks the package."""
    session = internal("_internal.network.session").PipSession
    request = session.request

    def reporting(*args: Any, **options: Any) -> Any:
        is_busy = True
        try:
            response = request(*args, **options)
            is_busy = response.status_code in (408, 429) or response.status_code >= 500
            return response
        finally:
            if is_busy:
                print("The index is not serving", file=sys.stderr)

    session.request = reporting


def sole_versions(pins: list[str], overruled: list[str]) -> list[str]:
    """Drops what `overruled` names too, and what a lock leaves at several versions."""
    names = collections.Counter(map(reading.normal_name, pins + overruled))
    return [pin for pin in pins if names[reading.normal_name(pin)] == 1]


def without_range(line: str, overruling: list[str]) -> str:
    is_overruled = reading.normal_name(line) in map(reading.normal_name, overruling)
    return re.sub(r"^([^;@(<>=!~]*)[(<>=!~][^;]*", r"\1 ", line) if is_overruled else line


def vouched_for(packages: list[dict[str, Any]], locked: list[dict[str, Any]]) -> tuple[list[Any], list[str]]:
    """Those that are not known to differ from the lock's, and a gap for those that may."""
    digests, kept, doubted = locks.digests(locked), [], []
    for package in packages:
        name, file = reading.normal_name(package["name"]), Path(package["file"])
        listed = digests.get(name)
        if listed is not None and name not in typed and locks.sha256_of(file) not in listed.values():
            if file.name in listed:
                unfetched.append(f"{name} (the index has another {file.name} than the project's lock)")
                continue
            doubted.append(name)
        kept.append(package)
    gap = f"The project's lock has no digest of the file that pip's index gave for {', '.join(doubted)}"
    return kept, [f"{gap}, so a namesake may have run"] if doubted else []


def main() -> int:
    job = json.loads(Path("job.json").read_text(encoding="utf-8"))
    confine_pip()
    report_outages()
    requirements, constraints, project = job["requirements"], from_index(job["constraints"], "a lock"), None
    extras: set[str] = set()
    typed.update(map(reading.normal_name, filter(is_plain, applying(job["typed"]))))
    members = [(member, *reading.from_folder(Path(member["folder"]))) for member in job["members"]]
    local.update(reading.normal_name(declared.name) for _, declared, _ in members)
    locked = locks.packages(job["locks"])
    # What the user typed, or approved in a policy, overrules the project's lock.
    versioned = [line for line in applying(job["typed"]) if is_plain(line) and parse(line).specifier]
    pins = list(filter(is_plain, applying(locks.pins(locked))))
    constraints += sole_versions(pins, constraints + versioned)
    if job["folder"]:
        project, manifest = reading.from_folder(Path(job["folder"]))
        project.dynamic &= not job["has_listed_dependencies"]
        requirements, extras = with_project(project, manifest, requirements)
        requirements = [without_range(line, versioned) for line in requirements] + versioned
        requirements = with_uv_sources(requirements, manifest, job["inherited_settings"])
        # A lock may be stale, so it does not overrule what the project itself says of a package.
        direct = set(map(reading.normal_name, applying(requirements, extras)))
        keep_off_index({name: place for name, place in places.locked(locked).items() if name not in direct})
    if job["script"]:
        manifest = reading.from_script(Path(job["script"]))
        requirements += with_uv_sources(reading.lines(manifest.get("dependencies")), manifest)
    wanted = from_index(requirements, job["owner"], extras) + job["files"]
    for member, declared, manifest in members:
        needs = with_uv_sources(declared.requires, manifest, member["inherited_settings"])
        wanted += from_index(needs, declared.name, member["extras"])
    Path("constraints.txt").write_text("\n".join(constraints), encoding="utf-8")
    Path("downloads").mkdir()
    if wanted:
        fixed = [
            "--dest=downloads",
            "--constraint=constraints.txt",
            "--no-input",
            "--disable-pip-version-check",
        ]
        if status := internal("_internal.cli.main").main(["download", *fixed, *job["flags"], "--", *wanted]):
            return int(status)
    packages = [
        {"file": str(path.resolve()), **dataclasses.asdict(reading.from_archive(path))}
        for path in sorted(Path("downloads").iterdir())
    ]
    # A policy's lock has digests of its own, which guard checks.
    packages, gaps = vouched_for(packages, [] if job["constraints"] else locked)
    answer = {
        "members": [{"place": it["place"], **dataclasses.asdict(declared)} for it, declared, _ in members],
        "gaps": gaps,
        "packages": packages,
        "project": project and dataclasses.asdict(project),
        "unfetched": list(dict.fromkeys(unfetched)),
        "pip": internal("_internal").__path__[0],
    }
    Path("answer.json").write_text(json.dumps(answer), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
