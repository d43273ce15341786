#!/usr/bin/env python3
"""Traces the packages of corpus/packages.json, and prints a table of what was seen.

Each is fetched first, and then traced offline in a network namespace that has only loopback. The
recordings stay in target/packages. Flags after `--` go to `quaranta package`. Exits with 1 if fewer
than 95% complete, or on a finding from `high` up that the list does not expect.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from corpus import ROOT, Json, Quaranta

RECORDINGS = ROOT / "target/packages"
FLAGS = ["--persona=developer", "--timeout=600s", "--seed=1"]


def severe(report: Json, *severities: str) -> list[str]:
    findings = [finding for finding in report["findings"] if finding["severity"] in severities]
    return sorted({f"{finding['rule']}: {finding['subject']}" for finding in findings})


def false_alarms(package: Json, report: Json) -> list[str]:
    return [
        finding for finding in severe(report, "high", "critical") if finding not in package.get("true", [])
    ]


def stored(quaranta: Quaranta, recording: Path) -> Json:
    command = [quaranta.program, "report", "--format=json", str(recording)]
    report: Json = json.loads(subprocess.run(command, capture_output=True, check=False).stdout or "{}")
    return report


def measure(quaranta: Quaranta, package: Json, flags: list[str], resume: bool) -> Json:
    recording = RECORDINGS / package["source"].replace("/", "+")
    report = stored(quaranta, recording) if resume else {}
    if report.get("status") != "complete" or false_alarms(package, report):
        shutil.rmtree(recording, ignore_errors=True)
        quaranta.fetch(package["source"])
        _, report = quaranta.report(["package", f"--out={recording}", *flags, package["source"]])
    return report


def row(package: Json, report: Json) -> str:
    unexpected = false_alarms(package, report)
    high = [f"**{it}**" if it in unexpected else it for it in severe(report, "high", "critical")]
    cells = [
        package["source"],
        package.get("has", ""),
        report["status"] + (f": {report['reason'][:100]}" if "reason" in report else ""),
        str(report["coverage"]["invocations"]),
        "; ".join(high),
        ", ".join(sorted({finding.partition(":")[0] for finding in severe(report, "medium")})),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def main() -> int:
    own, flags = (sys.argv[1:], FLAGS)
    if "--" in own:
        own, flags = own[: own.index("--")], own[own.index("--") + 1 :]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the packages whose source holds one of these")
    parser.add_argument(
        "--resume", action="store_true", help="trace only what failed last time, or was not reached"
    )
    arguments = parser.parse_args(own)
    listed: list[Json] = json.loads((ROOT / "corpus/packages.json").read_text())["packages"]
    chosen = [it for it in listed if any(name in it["source"] for name in arguments.names or [""])]
    quaranta = Quaranta.built()

    print("| Package | Has | Status | Calls | High and above | Medium |\n" + "|---" * 6 + "|")
    complete = alarmed = 0
    for package in chosen or sys.exit("no package matches"):
        report = measure(quaranta, package, flags, arguments.resume)
        print(row(package, report), flush=True)
        complete += report["status"] == "complete"
        alarmed += bool(false_alarms(package, report))
    print(f"\n{complete} of {len(chosen)} complete; {alarmed} with an unexpected high finding (in bold).")
    return 0 if complete >= 0.95 * len(chosen) and not alarmed else 1


if __name__ == "__main__":
    sys.exit(main())
