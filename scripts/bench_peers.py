#!/usr/bin/env python3
"""Times a trace beside the same calls made bare, under `strace -f`, and under mcp-behave.

Runs are interleaved, from the cache, each in a network namespace that has only loopback and with a
scratch home. A ratio is the median of each round's own. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from corpus import CEILINGS, ROOT, Json, Quaranta, declared, sealed, servers, with_cache

SERVERS = {"Node": "server-memory", "Python": "mcp-server-time"}
FLAGS = ["--offline", "--idle=0", "--persona=developer", "--no-read", "--seed=7"]
PEER = ["mcp-behave==0.1.3", "mcp<2"]
CLIENT = {"name": "bench", "version": "1"}


@dataclass
class Times:
    whole: float
    to_last_reply: float = 0
    entering: float = 0


@dataclass
class Subject:
    """A server as one trace ran it: its files, their place in the box, its command and its calls."""

    tree: Path
    place: str
    argv: list[str]
    calls: list[Json]


def traced(quaranta: Quaranta, server: Json) -> tuple[Times, list[Json]]:
    with tempfile.TemporaryDirectory() as home:
        command = [quaranta.program, "mcp", *FLAGS, *declared(server), f"--out={home}/out", server["source"]]
        started = time.monotonic()
        env = with_cache() | {"HOME": home}
        subprocess.run([*sealed(), *command], env=env, stdout=subprocess.DEVNULL, check=True)
        whole = time.monotonic() - started
        lines = Path(home, "out/recording.jsonl").read_text().split("\n")[1:-1]
    entries: list[Json] = [json.loads(line) for line in lines]
    at = {entry["event"]["kind"]: entry["at"] for entry in entries}
    times = Times(whole, at["reply"] - at["launch"], at["confinement"] - at["world"])
    return times, [entry["event"] for entry in entries]


def subject_of(events: list[Json]) -> Subject:
    last = {event["kind"]: event for event in events}
    place = last["world"]["candidate_dir"]
    cached = Path(with_cache()["QUARANTA_CACHE"]).glob("v*/*/*/*/entry.json")
    entry = next(path for path in cached if json.dumps(last["launch"]["argv"][-1]) in path.read_text())
    calls = [event for event in events if event["kind"] == "call" and event["target"] == "tool"]
    return Subject(entry.with_name("tree"), place, last["launch"]["argv"], calls)


def copied(subject: Subject, home: str) -> list[str]:
    """The command of a fresh copy, since a server may write among its own files."""
    copy = shutil.copytree(subject.tree, f"{home}/server", symlinks=True)
    argv = [word.replace(subject.place, copy) for word in subject.argv]
    with Path(argv[0]).open("rb") as program:
        first_line = program.readline(200).decode(errors="replace").strip()
    return ([first_line[2:].replace(subject.place, copy)] if first_line.startswith("#!") else []) + argv


def plain_env(home: str) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": home}


def called(subject: Subject, wrapper: list[str]) -> Times:
    with tempfile.TemporaryDirectory() as home:
        command = [*sealed(), *wrapper, *copied(subject, home)]
        pipe, started = subprocess.PIPE, time.monotonic()
        with subprocess.Popen(
            command, env=plain_env(home), cwd=home, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        ) as server:

            def send(message: Json) -> None:
                assert server.stdin and server.stdout
                server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
                server.stdin.flush()
                while "id" in message and "id" not in json.loads(server.stdout.readline()):
                    pass

            hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT}
            send({"id": 0, "method": "initialize", "params": hello})
            send({"method": "notifications/initialized"})
            send({"id": 1, "method": "tools/list"})
            for number, call in enumerate(subject.calls, 2):
                params = {"name": call["name"], "arguments": call["arguments"]}
                send({"id": number, "method": "tools/call", "params": params})
            to_last_reply = time.monotonic() - started
        return Times(time.monotonic() - started, to_last_reply)


def installed_peer() -> Path:
    venv = ROOT / "target/tools/mcp-behave"
    if not (venv / "bin/mcp-behave").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        held = f"--constraint={CEILINGS}/pypi.txt"
        subprocess.run([venv / "bin/pip", "install", "--quiet", held, *PEER], check=True)
    return venv / "bin/mcp-behave"


def audited(subject: Subject, peer: Path) -> Times:
    """It makes calls of its own, one for each tool, so it does less work than the others."""
    with tempfile.TemporaryDirectory() as home:
        flags = ["--json", "--no-dns", "--fail-on=never", f"--out-dir={home}/out"]
        command = [*sealed(), str(peer), *flags, *copied(subject, home)]
        started = time.monotonic()
        # Its probe reads this variable before the flag has set it.
        env = plain_env(home) | {"OUT_DIR": f"{home}/out"}
        subprocess.run(command, env=env, cwd=home, capture_output=True, check=True)
        return Times(time.monotonic() - started)


def compare(quaranta: Quaranta, language: str, server: Json, peer: Path, rounds: int) -> bool:
    quaranta.fetch(server["source"])
    subject = subject_of(traced(quaranta, server)[1])
    runs: dict[str, list[Times]] = defaultdict(list)
    for _ in range(rounds):
        runs["bare"].append(called(subject, []))
        runs["quaranta"].append(traced(quaranta, server)[0])
        runs["strace -f"].append(called(subject, ["strace", "-f", "-o", "calls.log"]))
        runs["mcp-behave"].append(audited(subject, peer))

    def ratio(name: str, field: str) -> float:
        pairs = zip(runs[name], runs["bare"], strict=True)
        return statistics.median(float(getattr(own, field) / getattr(bare, field)) for own, bare in pairs)

    def cell(name: str, field: str) -> str:
        seconds = statistics.median(getattr(times, field) for times in runs[name])
        return f"{1000 * seconds:.0f} ms ({ratio(name, field):.2f})" if seconds else ""

    entering = statistics.median(times.entering for times in runs["quaranta"])
    for name in runs:
        own = f"{1000 * entering:.0f} ms" if name == "quaranta" else ""
        print(f"| {language} | {name} | {cell(name, 'to_last_reply')} | {cell(name, 'whole')} | {own} |")
    most = min(1.5, ratio("strace -f", "whole"), ratio("mcp-behave", "whole"))
    return (
        ratio("quaranta", "to_last_reply") <= 1.25 and ratio("quaranta", "whole") <= most and entering <= 0.05
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds = parser.parse_args().rounds
    if not shutil.which("strace"):
        sys.exit("error: found no strace\nhint: apt install strace")
    quaranta, peer = Quaranta.built(), installed_peer()
    print("| Server | Run | Spawn to last reply | Whole run | Entering the box |\n|---|---|---|---|---|")
    met = [
        compare(quaranta, language, servers([name])[0], peer, rounds) for language, name in SERVERS.items()
    ]
    print(f"Targets: 1.25 times bare, 1.5 times bare and ahead of both peers, 50 ms. Met: {all(met)}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
