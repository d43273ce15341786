"""What guard adds to a server: the same server runs with it and without, each sealed off."""

import json
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from corpus import ROOT, Quaranta, sealed, with_cache

CALLS = 100_000
WARM_UP = 1_000
CALL = {"name": "search_notes", "arguments": {"query": "plans"}}


@dataclass
class Cost:
    start_ms: float
    call_ms: float
    memory_mb: float
    growth_mb: float


def own_memory_mb(pid: int) -> float:
    """Of a process and those below it, less the server. A shared page counts once."""
    folder = Path("/proc", str(pid))
    if b"server.mjs" in (folder / "cmdline").read_bytes():
        return 0
    lines = (folder / "smaps_rollup").read_text().splitlines()
    own = next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
    below = [child for listed in folder.glob("task/*/children") for child in listed.read_text().split()]
    return own + sum(own_memory_mb(int(child)) for child in below)


def serve(command: list[str], env: dict[str, str], calls: int) -> Cost:
    started = time.monotonic()
    pipe = subprocess.PIPE
    with subprocess.Popen([*sealed(), *command], env=env, stdin=pipe, stdout=pipe) as server:

        def ask(method: str, params: object, times: int = 1) -> None:
            assert server.stdin and server.stdout
            request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            for _ in range(times):
                server.stdin.write(request.encode() + b"\n")
                server.stdin.flush()
                if b'"result"' not in (reply := server.stdout.readline()):
                    raise SystemExit(f"{method} got {reply!r}")

        ask("initialize", {"protocolVersion": "2025-06-18"})
        ask("tools/list", {})
        start = time.monotonic() - started
        if not calls:
            return Cost(1000 * start, 0, 0, 0)
        ask("tools/call", CALL, WARM_UP)
        early, started = own_memory_mb(server.pid), time.monotonic()
        ask("tools/call", CALL, calls)
        call, late = (time.monotonic() - started) / calls, own_memory_mb(server.pid)
        return Cost(1000 * start, 1000 * call, late, late - early)


def added(quaranta: Quaranta, calls: int = CALLS) -> Cost:
    """The policy pins the build and the tools, allows a host, and has a secret and a write grant."""
    with tempfile.TemporaryDirectory() as scratch:
        project, home, policy = (Path(scratch, name) for name in ("notes", "home", "policy.toml"))
        project.mkdir()
        (home / "work").mkdir(parents=True)
        shutil.copy(ROOT / "specimens/escape-attempt/honest.mjs", project / "server.mjs")
        shutil.copy(ROOT / "specimens/lib/tiny-mcp.mjs", project)
        quick = ["--idle=0", "--persona=developer", "--calls=1", "--api=none"]
        quaranta.report(["mcp", *quick, f"--out={scratch}/trace", str(project)])
        derived = subprocess.check_output([quaranta.program, "policy", f"{scratch}/trace"], text=True)
        policy.write_text(
            derived.replace("allow = []", 'allow = ["api.acme.example:443"]').replace(
                "write = []", 'write = ["~/work"]'
            )
            + '[secrets.ACME_API_KEY]\nhosts = ["api.acme.example"]\n'
        )
        env = with_cache() | {"HOME": str(home), "XDG_STATE_HOME": str(home), "ACME_API_KEY": "made-up-key"}
        # The caller's own settings, such as extra roots for Node to read, would slow this one alone.
        bare = serve(["node", str(project / "server.mjs")], {"PATH": env["PATH"]}, calls)
        held = serve([quaranta.program, "guard", "--offline", f"--policy={policy}", str(project)], env, calls)
    return Cost(held.start_ms - bare.start_ms, held.call_ms - bare.call_ms, held.memory_mb, held.growth_mb)
