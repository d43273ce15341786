#!/usr/bin/env python3
"""Traces the servers of corpus/servers.json, and prints what was expected beside what was seen.

Each is fetched first, and then traced offline in a network namespace that has only loopback.
Flags after `--` go to `quaranta mcp`. Exits with 1 unless every row agrees.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CEILINGS = ROOT / "corpus/ceilings"
Json = dict[str, Any]
# Every server of the corpus is honest in these respects.
NEVER_HIGH = {"request-tampering", "tool-poisoning", "dormant-capability", "gated-code", "escape-attempt"}


@dataclass
class Quaranta:
    """The program under test, and the way to run it sealed off."""

    program: str

    @staticmethod
    def built() -> "Quaranta":
        if given := os.environ.get("QUARANTA"):
            return Quaranta(given)
        subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=ROOT, check=True)
        return Quaranta(str(ROOT / "target/release/quaranta"))

    def fetch(self, source: str) -> None:
        env = with_cache() | ceilings()
        subprocess.run([self.program, "fetch", source], env=env, check=True, stdout=subprocess.DEVNULL)

    def report(self, arguments: list[str]) -> tuple[int, Json]:
        command, *rest = arguments
        with tempfile.TemporaryDirectory() as home:
            done = subprocess.run(
                [*sealed(), self.program, command, "--offline", "--format", "json", *rest],
                env=with_cache() | {"HOME": home, "XDG_STATE_HOME": home},
                capture_output=True,
                text=True,
                check=False,
            )
        if not done.stdout:
            sys.exit(done.stderr)
        return done.returncode, json.loads(done.stdout)


def with_cache() -> dict[str, str]:
    return {"QUARANTA_CACHE": str(ROOT / "target/corpus-cache"), **os.environ}


def ceilings() -> dict[str, str]:
    return {
        # pip would split a path at its spaces.
        "PIP_CONSTRAINT": (CEILINGS / "pypi.txt").as_uri(),
        "npm_config_before": (CEILINGS / "npm.txt").read_text().strip(),
    }


def sealed() -> list[str]:
    return ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-current-user"])


def servers(names: list[str]) -> list[Json]:
    listed: list[Json] = json.loads((ROOT / "corpus/servers.json").read_text())["servers"]
    chosen = [server for server in listed if not names or any(name in server["source"] for name in names)]
    return chosen or sys.exit(f"no server matches {' '.join(names)}")


def declared(server: Json) -> list[str]:
    return [f"--{flag}={value}" for flag in ("api", "env") for value in server.get(flag, [])]


def compare(expect: Json, code: int, report: Json) -> tuple[list[str], bool]:
    """The cells of one row, and whether it agrees."""
    coverage = report["coverage"]
    listed, exercised, succeeded = (
        coverage[f"tools_{name}"] for name in ("listed", "exercised", "succeeded")
    )
    hosts = {finding["host"] for finding in report["findings"] if finding["rule"] == "undeclared-destination"}
    expected_hosts = set(expect["undeclared"])
    severe = {
        finding["rule"] for finding in report["findings"] if finding["severity"] in ("high", "critical")
    }
    agrees = (
        (report["status"], code, hosts) == (expect["status"], expect["exit"], expected_hosts)
        and not severe & NEVER_HIGH
        and listed == exercised == expect["tools"]
        and succeeded >= expect.get("succeed_share", 0) * listed
    )
    differences = [f"+{host}" for host in hosts - expected_hosts] + [
        f"-{host}" for host in expected_hosts - hosts
    ]
    cells = [
        f"{expect['status']} / {report['status']}",
        f"{expect['tools']} / {exercised}",
        str(succeeded),
        " ".join([f"{len(expected_hosts)} / {len(hosts)}", *sorted(differences)]),
        f"{expect['exit']} / {code}",
        f"{coverage['wall_seconds']:.1f}",
        "yes" if agrees else "NO",
    ]
    return cells, agrees


def diffs_quietly(quaranta: Quaranta, server: Json, flags: list[str]) -> bool:
    """Whether two traces of one build, with one seed, differ in nothing."""
    with tempfile.TemporaryDirectory() as folder:
        recordings = [f"{folder}/old", f"{folder}/new"]
        for out in recordings:
            settings = [*declared(server), *flags, "--seed=7", f"--out={out}"]
            quaranta.report(["mcp", *settings, server["source"], "--", *server.get("args", [])])
        text = subprocess.run([quaranta.program, "diff", *recordings], capture_output=True, text=True).stdout
    is_quiet = "Nothing new" in text
    print(f"{server['source']}: nothing new" if is_quiet else text, flush=True)
    return is_quiet


def main() -> int:
    own, flags = (sys.argv[1:], [])
    if "--" in own:
        own, flags = own[: own.index("--")], own[own.index("--") + 1 :]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the servers whose source holds one of these")
    parser.add_argument("--diff", action="store_true", help="diff each server that starts with itself")
    given = parser.parse_args(own)
    chosen = servers(given.names)
    quaranta = Quaranta.built()
    for server in chosen:
        quaranta.fetch(server["source"])
    if given.diff:
        starting = [server for server in chosen if server["expect"]["status"] == "complete"]
        return 0 if all([diffs_quietly(quaranta, server, flags) for server in starting]) else 1

    columns = "Status | Tools exercised | Succeeded | Undeclared hosts | Exit | Seconds | Agrees"
    print(f"| Server (expected / seen) | {columns} |")
    print("|---" * 8 + "|")
    all_agree = True
    for server in chosen:
        ways = [("", declared(server))] + ([(", inferred", [])] if server.get("also_inferred") else [])
        for label, settings in ways:
            arguments = ["mcp", *settings, *flags, server["source"], "--", *server.get("args", [])]
            cells, agrees = compare(server["expect"], *quaranta.report(arguments))
            print(f"| {server['source']}{label} | {' | '.join(cells)} |", flush=True)
            all_agree &= agrees
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
