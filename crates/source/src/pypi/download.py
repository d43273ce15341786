"""Runs the user's `pip download` so that it builds nothing and dials only the configured indexes.

The job is read from job.json, and the answer written to answer.json, in the current folder.
"""

from __future__ import annotations

import dataclasses
import importlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import reading

# A requirement of the project's own folder, perhaps with extras.
ITSELF = re.compile(r"(?:-e *|--editable[ =]+)?\./?(?:\[([^\]]*)\])?")
unfetched: list[str] = []


def internal(module: str) -> Any:
    return importlib.import_module(f"pip.{module}")


def refuse_programs(event: str, args: tuple[Any, ...]) -> None:
    """Every build and every version control client needs a process, whatever pip's release."""
    if event == "subprocess.Popen" and os.path.basename(args[0]) == "keyring":
        return
    if event in ("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.fork"):
        raise PermissionError("no program may start while fetching")


def from_index(requirements: list[str], owner: str, extras: tuple[str, ...] = ()) -> list[str]:
    """Keeps what names a package of the index, and reports the rest."""

    def applies(marker: Any) -> bool:
        return not marker or any(marker.evaluate({"extra": it}) for it in ("", *extras))

    kept, elsewhere = [], set()
    for line in requirements:
        try:
            # Some releases of pip refuse a line with a relative path, whatever its marker.
            if " ; " in line and not applies(
                internal("_vendor.packaging.markers").Marker(line.partition(" ; ")[2])
            ):
                continue
            parsed = internal("_vendor.packaging.requirements").Requirement(line)
        except ValueError:
            unfetched.append(f"{line}, needed by {owner}")
            if " @ " in line:
                elsewhere.add(reading.normal_name(line))
            continue
        if not applies(parsed.marker):
            continue
        parsed.marker = None
        if parsed.url:
            unfetched.append(f"{parsed.name} ({parsed.url}), needed by {owner}")
            elsewhere.add(reading.normal_name(line))
        elif "/" in str(parsed):  # pip would take it for a path
            unfetched.append(f"{line}, needed by {owner}")
        else:
            kept.append(str(parsed))
    return [line for line in kept if reading.normal_name(line) not in elsewhere]


def static_distribution(requirement: Any) -> Any:
    """Stands in for the build back end that pip would ask about an sdist."""
    declared = reading.from_archive(Path(requirement.local_file_path))
    stem = re.sub(r"\.(tar\.\w+|tgz|zip)$", "", requirement.link.filename)
    name, _, version = stem.rpartition("-")
    headers = [("Metadata-Version", "2.1"), ("Name", declared.name or name or stem)]
    headers.append(("Version", declared.version or (version if version[:1].isdigit() else "0")))
    headers += [("Requires-Python", declared.python)] if declared.python else []
    headers += [("Requires-Dist", line) for line in declared.requires]
    extras = re.findall(r"""extra\s*==\s*["']([^"']+)""", " ".join(declared.requires))
    headers += [("Provides-Extra", extra) for extra in sorted(set(extras))]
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
            if dependency.url:
                unfetched.append(f"{dependency.name} ({dependency.url}), needed by {self.canonical_name}")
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


def main() -> int:
    job = json.loads(Path("job.json").read_text(encoding="utf-8"))
    confine_pip()
    report_outages()
    requirements, constraints, project = job["requirements"], from_index(job["constraints"], "a lock"), None
    extras: tuple[str, ...] = ()
    if job["folder"]:
        project = reading.from_folder(Path(job["folder"]))
        project.dynamic &= not job["has_listed_dependencies"]
        own = [found for line in requirements if (found := ITSELF.fullmatch(line))]
        extras = tuple(extra.strip() for found in own for extra in (found[1] or "").split(","))
        requirements = [line for line in requirements if not ITSELF.fullmatch(line)] + project.requires
        constraints += from_index(reading.pins(Path(job["folder"])), job["owner"])
    if job["script"]:
        requirements += reading.from_script(Path(job["script"]))
    wanted = from_index(requirements, job["owner"], extras) + job["files"]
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
    answer = {
        "packages": packages,
        "project": project and dataclasses.asdict(project),
        "unfetched": unfetched,
        "pip": internal("_internal").__path__[0],
    }
    Path("answer.json").write_text(json.dumps(answer), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
