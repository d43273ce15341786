"""Answers requests to look at, import and call a package. It runs in the package's own process."""

from __future__ import annotations

import json
import os
import queue
import sys
import threading
from io import BufferedReader

# Each module that is imported here costs every run under gVisor some 20 ms.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

ModuleType = type(sys)
MOST_LISTED = 2000
MOST_YIELDS = 3
owners: dict[str, Any] = {}
instances: dict[tuple[str, ...], Any] = {}


def plain(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def module_of(site: str, file: str) -> str:
    """The outermost real module that holds a file. Namespace packages run no code."""
    *folders, last = file.split("/")
    if not last.endswith((".py", ".so", ".pyc")) or "__pycache__" in folders:
        return ""
    parts = [*folders, last.partition(".")[0]]
    for depth in range(1, len(parts)):
        if os.path.isfile(os.path.join(site, *parts[:depth], "__init__.py")):
            parts = parts[:depth]
            break
    return ".".join(parts) if all(part and "." not in part for part in parts) else ""


def parts_in(folder: str) -> list[str]:
    """The modules and packages directly within a package."""
    found = set()
    for entry in os.listdir(folder) if os.path.isdir(folder) else []:
        if entry.endswith((".py", ".so", ".pyc")) or os.path.isfile(f"{folder}/{entry}/__init__.py"):
            found.add(entry.partition(".")[0])
    return sorted(found - {"__init__", ""})


def programs_of(site: str, files: list[str]) -> list[Json]:
    """What a build put on the path, and the entry points with a window, which an unpacked wheel lacks."""
    found = []
    for file in (file for file in files if os.path.isfile(f"{site}/{file}")):
        folder, _, name = file.rpartition("/")
        if folder == "../../../bin":
            found.append({"name": name})
        elif folder.endswith(".dist-info") and name == "entry_points.txt":
            with open(f"{site}/{file}", encoding="utf-8-sig", errors="replace") as points:
                section = points.read(1 << 20).partition("[gui_scripts]")[2].partition("\n[")[0]
            pairs = (
                line.partition("=") for line in map(str.strip, section.splitlines()) if line[:1] not in "#;"
            )
            found += [{"name": name.strip(), "target": target.strip()} for name, _, target in pairs if target]
    return found[:MOST_LISTED]


def survey(request: Json) -> Json:
    """What is installed, and by whom. This interpreter has started without `site`."""
    import csv

    site = "{}/lib/python{}.{}/site-packages".format(request["root"], *sys.version_info[:2])
    name, present = plain(request["name"]), sorted(os.listdir(site))
    files: dict[str, list[str]] = {}
    for info in (entry for entry in present if entry.endswith(".dist-info")):
        try:
            with open(f"{site}/{info}/RECORD", encoding="utf-8", errors="replace", newline="") as record:
                owner = plain(info.removesuffix(".dist-info").rpartition("-")[0])
                files.setdefault(owner, []).extend(row[0] for row in csv.reader(record) if row)
        except (OSError, csv.Error):
            continue
    claimed = {file.partition("/")[0]: owner for owner, listed in files.items() for file in listed}
    # A build can also write straight into the environment.
    strays = [
        entry + "/__init__.py" * os.path.isdir(f"{site}/{entry}") for entry in present if entry not in claimed
    ]
    files.setdefault(name, []).extend(strays)
    modules = {
        owner: sorted({module_of(site, file) for file in listed if os.path.isfile(f"{site}/{file}")} - {""})
        for owner, listed in files.items()
    }
    hooks = []
    for entry in (entry for entry in present if entry.endswith(".pth") and os.path.isfile(f"{site}/{entry}")):
        with open(f"{site}/{entry}", encoding="utf-8-sig", errors="replace") as hook:
            code = [
                line[:2000] for line in hook.read().splitlines() if line.startswith(("import ", "import\t"))
            ]
        if code:
            hooks.append({"path": f"{site}/{entry}", "code": code[0], "package": claimed.get(entry, name)})
    others = {module: owner for owner, listed in modules.items() if owner != name for module in listed}
    folders = [(module, os.path.join(site, *module.split("."))) for module in modules[name]]
    parts = [f"{module}.{part}" for module, folder in folders for part in parts_in(folder)]
    programs = programs_of(site, files[name])
    return {"modules": modules[name], "parts": parts, "hooks": hooks, "others": others, "programs": programs}


def load(request: Json) -> Json:
    __import__(request["module"])
    owners[request["module"]] = sys.modules[request["module"]]
    return {}


def loaded(request: Json) -> Json:
    """A module moves to the end of `sys.modules` once it has run, so dependencies come first."""
    others = request["others"] or {}
    return {
        "loaded": [{"package": others[name], "module": name} for name in list(sys.modules) if name in others]
    }


def parameters(target: Any, bound: int = 0) -> list[Json]:
    import inspect

    try:
        listed = list(inspect.signature(target).parameters.values())[bound:]
    except (TypeError, ValueError):
        return [{"name": "value"}]
    return [
        {"name": it.name, "type": str(it.annotation)[:80], "keyword": it.kind == it.KEYWORD_ONLY}
        for it in listed
        if it.default is it.empty and it.kind != it.VAR_KEYWORD
    ]


def public(holder: Any) -> list[tuple[str, Any]]:
    found = []
    for name in sorted({*dir(holder), *getattr(holder, "__all__", ())}, key=str):
        try:
            found += [] if name.startswith("_") else [(name, getattr(holder, name))]
        except BaseException:  # noqa: S112 - a lazy attribute may need what is not installed
            continue
    return found


def function_in(value: Any) -> Any:
    """What a bound method, a cache or a partial call stands for."""
    if type(value).__name__ == "method":
        value = value.__func__
    if type(value).__name__ == "_lru_cache_wrapper":
        return value.__wrapped__
    return value.func if type(value).__name__ == "partial" else value


class Listing:
    """What can be called in the modules that were loaded."""

    def __init__(self) -> None:
        self.tops = {name.partition(".")[0] for name in owners}
        self.seen: dict[int, Any] = {}
        self.functions: list[Json] = []
        self.methods: list[Json] = []
        # Methods that were already listed for another class or instance come last.
        self.repeats: list[Json] = []
        kinds_of_instance: set[type] = set()
        holders = [([name], module) for name, module in owners.items()]
        for path, holder in holders:
            for name, value in public(holder):
                try:
                    if not (self.is_new(value) and self.is_own(function_in(value))):
                        continue
                    if isinstance(value, ModuleType):
                        holders.append(([*path, name], value))
                    elif callable(value):
                        self.functions.append({"path": [*path, name], "parameters": parameters(value)})
                    if isinstance(value, type):
                        self.add_class([*path, name], value)
                    elif self.is_own(type(value)) and type(value) not in kinds_of_instance:
                        kinds_of_instance.add(type(value))
                        self.add_instance([*path, name], value)
                except BaseException:  # noqa: S112 - a proxy object may refuse any question
                    continue

    def is_own(self, value: Any) -> bool:
        origin = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        return str(origin).partition(".")[0] in self.tops

    def is_new(self, value: Any) -> bool:
        was_seen = id(value) in self.seen
        self.seen[id(value)] = value
        return not was_seen

    def methods_of(self, kind: type) -> list[tuple[str, bool]]:
        """Each name, and whether its code is met for the first time."""
        calls = [("__call__", above.__call__) for above in kind.__mro__ if "__call__" in vars(above)]
        functions = ((name, function_in(value)) for name, value in public(kind) + calls[:1])
        own = ((name, code) for name, code in functions if hasattr(code, "__code__") and self.is_own(code))
        return [(name, self.is_new(code)) for name, code in own]

    def add_class(self, path: list[str], kind: type) -> None:
        import inspect

        for method, is_new in self.methods_of(kind):
            is_bound = isinstance(inspect.getattr_static(kind, method, None), (staticmethod, classmethod))
            wanted = parameters(getattr(kind, method), int(not is_bound))
            listed = self.methods if is_new else self.repeats
            listed.append({"path": path, "method": method, "parameters": wanted})

    def add_instance(self, path: list[str], value: Any) -> None:
        for method, is_new in self.methods_of(type(value)):
            listed = self.methods if is_new else self.repeats
            listed.append({"path": [*path, method], "parameters": parameters(getattr(value, method))})


def exports(_request: Json) -> Json:
    listing = Listing()
    every = listing.functions + listing.methods + listing.repeats
    return {"exports": every[:MOST_LISTED], "total": len(every)}


def results(_request: Json) -> Json:
    """The methods of what the calls returned, and of the objects directly in that."""
    listing, found = Listing(), []
    for path, result in list(instances.items()):
        try:
            parts = getattr(result, "__dict__", {}).items()
            for via, value in [("", result), *((f"{key}.", it) for key, it in parts if key[:1] != "_")]:
                for method in (method for method, is_new in listing.methods_of(type(value)) if is_new):
                    wanted = parameters(getattr(value, method))
                    found.append({"path": path, "method": via + method, "parameters": wanted})
        except BaseException:  # noqa: S112 - a proxy object may refuse any question
            continue
    return {"exports": found[:MOST_LISTED], "total": len(found)}


def revive(value: Any) -> Any:
    if value == {"$": "function"}:
        return lambda *_args, **_options: None
    return value["$bytes"].encode() if isinstance(value, dict) and "$bytes" in value else value


def finished(result: Any) -> Any:
    """Runs the body of a coroutine, a generator or a context manager that is made of one."""
    kind = type(result)
    if kind.__name__ in ("coroutine", "async_generator", "_AsyncGeneratorContextManager"):
        import asyncio

        return asyncio.run(awaited(result))
    if kind.__name__ == "_GeneratorContextManager":
        with result as entered:
            return entered
    for _ in range(MOST_YIELDS if kind.__name__ == "generator" else 0):
        next(result, None)
    return result


async def awaited(result: Any) -> Any:
    if type(result).__name__ == "coroutine":
        return await result
    if type(result).__name__ != "async_generator":
        async with result as entered:
            return entered
    left = MOST_YIELDS
    async for _ in result:
        if (left := left - 1) == 0:
            break
    return None


def call(request: Json) -> Json:
    path, method = tuple(request["path"]), request["method"]
    target = owners[path[0]]
    for name in path[1:]:
        target = getattr(target, name)
    if method:
        target = instances.get(path, target)
        for name in method.split("."):
            target = getattr(target, name)
    named = {key: revive(it) for key, it in request["named"].items()}
    result = finished(target(*map(revive, request["values"]), **named))
    if not method:
        instances[path] = result
    return {}


def serve() -> None:
    requests, answers, pid = os.fdopen(os.dup(0), "rb", buffering=0), os.dup(1), os.getpid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # The package may replace any of these.
    loads, dumps, write, getpid, thread = json.loads, json.dumps, os.write, os.getpid, threading.Thread
    actions = {action.__name__: action for action in (survey, load, loaded, exports, results, call)}
    waiting: queue.SimpleQueue[Json] = queue.SimpleQueue()
    busy = threading.Lock()

    def answer(request: Json, on_main_thread: bool = False) -> None:
        try:
            result = actions[request["do"]](request) if request["do"] in actions else {}
        except BaseException as error:
            detail = f": {error}"[:300] if request["do"] != "call" else ""
            result = {"error": type(error).__name__ + detail}
        if on_main_thread:
            busy.release()
        if getpid() == pid:
            write(answers, f"\n{request['mark']}{dumps({**result, 'id': request['id']})}\n".encode())

    def listen() -> None:
        # A call that hangs keeps its thread, and may yet wake while the box is idle.
        for request in map(loads, BufferedReader(requests)):
            if busy.acquire(blocking=False):
                waiting.put(request)
            else:
                thread(target=answer, args=(request,), daemon=True).start()
        waiting.put({})
        if busy.locked():
            # The main thread is stuck in a call, and will never get to the exit handlers.
            import atexit

            atexit._run_exitfuncs()

    thread(target=listen, daemon=True).start()
    while getpid() == pid and (request := waiting.get()):
        answer(request, on_main_thread=True)


serve()
