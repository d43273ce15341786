"""Reads what a wheel, an sdist or a project folder declares, and runs none of it."""

from __future__ import annotations

import ast
import configparser
import contextlib
import email
import importlib
import os
import re
import resource
import signal
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CAP = 4 << 20
# For reading one package: a few bytes can ask a parser for any amount of either.
MEMORY_MIB = 256
SECONDS = 120
MANIFESTS = re.compile(
    r"PKG-INFO|pyproject\.toml|setup\.(py|cfg)|(src/)?[^/]+\.egg-info/(requires|entry_points)\.txt"
)
toml = importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "pip._vendor.tomli")


@dataclass
class Declared:
    name: str = ""
    version: str = ""
    summary: str = ""
    readme: str = ""
    python: str = ""
    links: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    build_requires: list[str] = field(default_factory=list)
    scripts: dict[str, str] = field(default_factory=dict)
    buildable: bool = False
    # Its dependencies are computed by code, so `requires` may fall short.
    dynamic: bool = False

    def extras(self) -> set[str]:
        return set(re.findall(r"""extra\s*==\s*["']([^"']+)""", " ".join(self.requires)))


@contextlib.contextmanager
def bounded() -> Iterator[None]:
    """pip itself is left unbounded, since it holds a large download in memory."""
    refusal = f"ERROR: a package's metadata takes more than {MEMORY_MIB} MiB or {SECONDS} seconds to read"
    before = resource.getrlimit(resource.RLIMIT_AS)
    most = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (MEMORY_MIB << 20)
    if not 0 <= before[0] < most:
        resource.setrlimit(resource.RLIMIT_AS, (most, before[1]))

    def give_up(*_: object) -> None:
        resource.setrlimit(resource.RLIMIT_AS, before)
        print(refusal, file=sys.stderr, flush=True)
        # pip would catch an exception, and go on to another version.
        os._exit(1)

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        yield
    except MemoryError:
        give_up()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)


def decode(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")


def ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def lines(value: Any) -> list[str]:
    items = value.splitlines() if isinstance(value, str) else value or []
    return [item.strip() for item in map(str, items) if item.strip() and not item.strip().startswith("#")]


def assignments(value: Any) -> dict[str, str]:
    pairs = (line.partition("=") for line in lines(value))
    return {name.strip(): target.strip() for name, _, target in pairs}


def console_scripts(text: str) -> dict[str, str]:
    """As pip reads `entry_points.txt`, which need not be a valid INI file."""
    section, found = "", {}
    for line in lines(text):
        if line.startswith("[") and line.endswith("]"):
            section = line.strip("[]")
        elif section == "console_scripts":
            found.update(assignments(line))
    return found


def with_marker(requirement: str, *markers: str) -> str:
    requirement, _, own = requirement.partition(";")
    joined = " and ".join(f"({marker})" for marker in (own, *markers) if marker.strip())
    return f"{requirement} ; {joined}" if joined else requirement


def grouped(groups: dict[str, Any]) -> list[str]:
    """Requirements under setuptools' `extra:marker` keys."""
    found = []
    for key, group in groups.items():
        extra, _, marker = key.partition(":")
        found += [with_marker(line, marker, extra and f'extra == "{extra}"') for line in lines(group)]
    return found


def from_metadata(text: str) -> Declared:
    message = email.message_from_string(text)
    addresses = message.get_all("Home-page", []) + message.get_all("Project-URL", [])
    return Declared(
        name=message.get("Name", ""),
        version=message.get("Version", ""),
        summary=message.get("Summary", ""),
        readme=str(message.get_payload() or message.get("Description", "")),
        python=message.get("Requires-Python", ""),
        links=[address.split(",")[-1].strip() for address in addresses],
        requires=message.get_all("Requires-Dist", []),
    )


def setup_arguments(code: str) -> dict[str, Any]:
    """The keywords of the `setup()` call; `None` for one that is not a literal."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    names = {
        ast.dump(n.targets[0]).replace("Store", "Load"): n.value for n in nodes if isinstance(n, ast.Assign)
    }
    found: dict[str, Any] = {}
    for call in nodes:
        if isinstance(call, ast.Call) and getattr(call.func, "attr", getattr(call.func, "id", "")) == "setup":
            for keyword in call.keywords:
                try:
                    found[keyword.arg or ""] = ast.literal_eval(
                        names.get(ast.dump(keyword.value), keyword.value)
                    )
                except (ValueError, TypeError):
                    found[keyword.arg or ""] = None
    return found


def poetry_range(wanted: str) -> str:
    """In pip's terms; nothing for a form that pip has no terms for."""
    if caret := re.fullmatch(r"\^((?:0\.)*\d+)[\d.]*", wanted):
        return f">={wanted[1:]},=={caret[1]}.*"
    if tilde := re.fullmatch(r"~(\d+(?:\.\d+)?)[\d.]*", wanted):
        return f">={wanted[1:]},=={tilde[1]}.*"
    if re.fullmatch(r"\d[\d.*]*", wanted):
        return f"=={wanted}"
    return wanted if re.match(r"[<>=!]|~=", wanted) and "|" not in wanted else ""


def poetry_markers(table: dict[str, Any]) -> list[str]:
    def python(wanted: str) -> str:
        clauses = re.findall(r"([<>=!~]=?)\s*(\d[\d.*]*)", poetry_range(wanted.strip()))
        return " and ".join(
            f'python_{"full_" * (version.count(".") > 1)}version {sign} "{version}"'
            for sign, version in clauses
        )

    def platform(wanted: str) -> str:
        clauses = re.findall(r"(!=)?\s*(\w+)", wanted)
        return " and ".join(f'sys_platform {sign or "=="} "{name}"' for sign, name in clauses)

    found = [str(table.get("markers", ""))]
    for key, marker in (("python", python), ("platform", platform)):
        choices = [marker(wanted) for wanted in re.split(r"\|\|?", str(table.get(key, "")))]
        found.append(" or ".join(choices) if all(choices) else "")
    return found


def poetry_requirements(name: str, wanted: Any) -> list[str]:
    if isinstance(wanted, list):
        return [line for each in wanted for line in poetry_requirements(name, each)]
    table = wanted if isinstance(wanted, dict) else {"version": wanted}
    if name == "python" or table.get("optional"):
        return []
    place = next((f" @ {table[key]}" for key in ("git", "url", "path") if key in table), "")
    version = place or poetry_range(str(table.get("version", "*")))
    return [with_marker(f"{name}[{','.join(table.get('extras', []))}]{version}", *poetry_markers(table))]


def normal_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def from_project(files: dict[str, str]) -> Declared:
    """Each fact comes from the most reliable file that states it."""
    found = from_metadata(files.get("PKG-INFO", ""))
    egg = {name.rpartition("/")[2]: text for name, text in files.items() if ".egg-info/" in name}
    pyproject = toml.loads(files.get("pyproject.toml", ""))
    project = pyproject.get("project", {})
    poetry = pyproject.get("tool", {}).get("poetry", {})
    config = ini(files.get("setup.cfg", ""))
    setup = {
        **config.get("metadata", {}),
        **config.get("options", {}),
        **setup_arguments(files.get("setup.py", "")),
    }

    def stated(key: str) -> str:
        return str(project.get(key) or poetry.get(key) or setup.get(key) or "")

    found.name = found.name or stated("name")
    found.version = found.version or stated("version")
    found.summary = found.summary or stated("description")
    found.links = found.links or [str(address) for address in project.get("urls", {}).values()]
    sections = re.split(r"(?m)^\[(.*)\]\s*$", egg.get("requires.txt", ""))
    by_poetry = [
        line
        for name, wanted in poetry.get("dependencies", {}).items()
        for line in poetry_requirements(name, wanted)
    ]
    found.requires = (
        found.requires
        or grouped({"": sections[0], **dict(zip(sections[1::2], sections[2::2]))})
        or grouped({"": project.get("dependencies"), **project.get("optional-dependencies", {})})
        or by_poetry
        or grouped({"": setup.get("install_requires"), **(setup.get("extras_require") or {})})
    )
    computed = setup.get("install_requires", "") is None or "dependencies" in project.get("dynamic", [])
    found.dynamic = computed and not found.requires

    entry_points = setup.get("entry_points") or config.get("options.entry_points", {})
    found.scripts = (
        console_scripts(egg.get("entry_points.txt", ""))
        or {
            name: str(target)
            for name, target in (project.get("scripts") or poetry.get("scripts", {})).items()
        }
        or assignments(entry_points.get("console_scripts") if isinstance(entry_points, dict) else None)
        or console_scripts(entry_points if isinstance(entry_points, str) else "")
    )
    found.buildable = "build-system" in pyproject or "setup.py" in files or bool(found.scripts)
    found.build_requires = lines(pyproject.get("build-system", {}).get("requires", ["setuptools"]))
    if any(re.match(r"(?i)setuptools\b", requirement) for requirement in found.build_requires):
        # setuptools asks for these only once it runs.
        found.build_requires += ["wheel", *lines(setup.get("setup_requires"))]
    return found


@bounded()
def from_folder(folder: Path) -> tuple[Declared, dict[str, Any]]:
    """With its `pyproject.toml`."""
    present = [folder / name for name in ("pyproject.toml", "setup.py", "setup.cfg")]
    files = {path.name: decode(path.read_bytes()[:CAP]) for path in present if path.is_file()}
    return from_project(files), toml.loads(files.get("pyproject.toml", ""))


def members(path: Path, wanted: re.Pattern[str]) -> dict[str, str]:
    """The wanted files below an archive's top folder."""
    found = {}
    if not tarfile.is_tarfile(path):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                top, _, rest = name.partition("/")
                if wanted.fullmatch(rest) and (path.suffix != ".whl" or top.endswith(".dist-info")):
                    found[rest] = decode(archive.open(name).read(CAP))
        return found
    with tarfile.open(path) as tarball:
        for member in tarball:
            if member.offset_data + member.size > max(128 << 20, 200 * path.stat().st_size):
                raise ValueError(f"{path.name} expands to hundreds of times its size")
            rest = re.sub(r"^(\./)?[^/]+/", "", member.name)
            if member.isfile() and wanted.fullmatch(rest) and (content := tarball.extractfile(member)):
                found[rest] = decode(content.read(CAP))
    return found


@bounded()
def from_archive(path: Path) -> Declared:
    if path.suffix != ".whl":
        return from_project(members(path, MANIFESTS))
    files = members(path, re.compile(r"METADATA|entry_points\.txt"))
    found = from_metadata(files.get("METADATA", ""))
    found.scripts = console_scripts(files.get("entry_points.txt", ""))
    return found


@bounded()
def from_script(path: Path) -> dict[str, Any]:
    """A script's inline metadata (PEP 723)."""
    code = decode(path.read_bytes()[:CAP]).replace("\r\n", "\n")
    block = re.search(r"(?m)^# /// script\n((?:#.*\n)+?)# ///$", code)
    return dict(toml.loads(re.sub(r"(?m)^# ?", "", block[1]))) if block else {}
