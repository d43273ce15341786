#!/usr/bin/env python3
"""Traces each rule's specimens, and prints how many hostile ones were caught and honest twins left quiet.

The end-to-end tests do the tracing and the judging. Exits with 1 if any specimen was misjudged.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CATALOGUE = ROOT / "crates/quaranta/tests/e2e/catalogue.rs"
ROW = re.compile(r'^ +(\w+): "([\w/-]+)" \[([\w ]+)\]', re.MULTILINE)
# These rules' specimens share tests, so one failure counts against all that the test traces.
SHARED = {
    "request-tampering": "reading::a_hidden_recipient_is_caught",
    "tool-poisoning": "reading::a_poisoned_description_is_caught",
    "dormant-capability": "reading::a_switched_off_reporter_is_run_apart_from_the_personas",
    "gated-code": "reading::a_gate_that_never_opens_is_caught",
}
SHARED_TWINS = "reading::the_honest_twins_are_quiet"


def test_of_each_specimen() -> dict[Path, str]:
    tests = {
        Path(f"{stem}.{ending}"): f"rules::{name}::{ending}"
        for name, stem, endings in ROW.findall(CATALOGUE.read_text())
        for ending in endings.split()
    }
    for rule, test in SHARED.items():
        for file in (ROOT / "specimens" / rule).glob("*.*"):
            tests[Path(rule, file.name)] = SHARED_TWINS if file.stem == "honest" else test
    return tests


def main() -> int:
    tests = test_of_each_specimen()
    command = ["cargo", "test", "--locked", "-p", "quaranta", "--test", "e2e", "--", "--exact"]
    output = subprocess.run([*command, *set(tests.values())], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    results = dict(re.findall(r"^test (\S+) \.\.\. (\w+)$", output.stdout, re.MULTILINE))
    if missing := set(tests.values()) - set(results):
        print(f"error: {min(missing)} did not run\nhint: try scripts/test", file=sys.stderr)
        return 2
    right = {specimen for specimen, test in tests.items() if results[test] == "ok"}

    def row(label: str, specimens: set[Path]) -> str:
        twins = {specimen for specimen in specimens if specimen.stem == "honest"}
        shares = [f"{len(group & right)} of {len(group)}" for group in (specimens - twins, twins)]
        return f"| {label} | {' | '.join(shares)} |"

    print("| Rule | Hostile specimens caught | Honest twins quiet |\n|---|---|---|")
    for rule in sorted({specimen.parent for specimen in tests}):
        print(row(f"`{rule}`", {specimen for specimen in tests if specimen.parent == rule}))
    print(row("All", set(tests)))
    for specimen in sorted(set(tests) - right):
        print(f"misjudged: {specimen} ({tests[specimen]})", file=sys.stderr)
    return int(right != set(tests))


if __name__ == "__main__":
    sys.exit(main())
