#!/usr/bin/env python3
"""Measures what the docs say about speed. Runs are interleaved, from the cache and offline.

Each figure is the median of its runs. Exits with 1 if one misses its target.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import bench_guard

from corpus import Json, Quaranta, declared, servers

ONE_PERSONA = ["--persona", "developer"]
SMALL_WHEEL = "pypi:six==1.17.0"
QUIET_SERVERS = {"Node": "server-memory", "Python": "mcp-server-time"}


@dataclass
class Measure:
    name: str
    target: float
    # Each gives seconds, or the unit in the name. The figure is the median over these of each one's median.
    runs: list[Callable[[], float]]


def tracing(server: Json, *flags: str) -> list[str]:
    return ["mcp", *declared(server), *flags, server["source"], "--", *server.get("args", [])]


def whole_run(quaranta: Quaranta, arguments: list[str], status: str = "complete") -> Callable[[], float]:
    def run() -> float:
        started = time.monotonic()
        _, report = quaranta.report(arguments)
        if report["status"] != status:
            sys.exit(f"{' '.join(arguments)} was {report['status']}: {report.get('reason')}")
        return time.monotonic() - started

    return run


def idle_cost(quaranta: Quaranta, server: Json) -> Callable[[], float]:
    """The real time that the idle phase took, from the recording."""

    def run() -> float:
        with tempfile.TemporaryDirectory() as out:
            quaranta.report(tracing(server, *ONE_PERSONA, "--out", out))
            lines = Path(out, "recording.jsonl").read_text().split("\n")[1:-1]
        idled = next(event for line in lines if (event := json.loads(line)["event"])["kind"] == "idled")
        return float(idled["seconds"] - idled["skipped_seconds"])

    return run


def guard_measures(quaranta: Quaranta) -> list[Measure]:
    def start_up() -> float:
        return statistics.median(bench_guard.added(quaranta, calls=0).start_ms for _ in range(5))

    return [
        Measure("Guard adds to start-up (ms)", 50, [start_up]),
        Measure("Guard adds to a call (ms)", 1, [lambda: bench_guard.added(quaranta, 10_000).call_ms]),
        Measure("Guard's memory (MB)", 30, [lambda: bench_guard.added(quaranta, 10_000).memory_mb]),
        Measure("Guard's growth over 100,000 calls (MB)", 1, [lambda: bench_guard.added(quaranta).growth_mb]),
    ]


def measures(quaranta: Quaranta) -> list[Measure]:
    everything = servers([])
    for server in everything:
        quaranta.fetch(server["source"])
    idles = [
        Measure(f"40 idle days, quiet {language} server", 3, [idle_cost(quaranta, servers([name])[0])])
        for language, name in QUIET_SERVERS.items()
    ]
    defaults = [whole_run(quaranta, tracing(server), server["expect"]["status"]) for server in everything]
    quaranta.fetch(SMALL_WHEEL)
    wheels = [
        Measure(
            f"A small wheel, {runtime}",
            target,
            [whole_run(quaranta, ["package", *ONE_PERSONA, f"--runtime={runtime}", SMALL_WHEEL])],
        )
        for runtime, target in (("native", 3), ("runsc", 10))
    ]
    default = Measure("Default run, median corpus server", 20, defaults)
    return [*idles, default, *wheels, *guard_measures(quaranta)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the measures whose name holds one of these")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    chosen = [
        measure
        for measure in measures(Quaranta.built())
        if not given.words or any(word in measure.name for word in given.words)
    ]

    seconds: dict[Callable[[], float], list[float]] = defaultdict(list)
    for _ in range(given.rounds):
        for run in (run for measure in chosen for run in measure.runs):
            seconds[run].append(run())

    print("| Measure | Seconds, or the unit named | Target | Met |\n|---|---|---|---|")
    all_met = True
    for measure in chosen:
        figure = statistics.median(statistics.median(seconds[run]) for run in measure.runs)
        is_met = figure <= measure.target
        all_met &= is_met
        print(f"| {measure.name} | {figure:.3f} | {measure.target} | {'yes' if is_met else 'NO'} |")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
