#!/usr/bin/env python3
"""Measures a worker's packages an hour, and the time of a claim in a large table.

It starts a PostgreSQL of its own, on a Unix socket. The worker runs in a network namespace that has only
loopback. Exits with 1 if a figure misses its target.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from corpus import Quaranta, sealed

SMALL_WHEEL = "six==1.17.0"
CONNECTIONS = 64
PACED_CLAIMS = 200

# Warden's table at its worst, with no index but its key.
WARDENS_TABLE = """
CREATE TABLE scan_jobs (id uuid PRIMARY KEY, kind varchar(20), status varchar(20) DEFAULT 'queued',
    payload jsonb, result_ref varchar(64), error text, attempts int DEFAULT 0,
    created_at timestamptz DEFAULT now(), started_at timestamptz, finished_at timestamptz, requested_by uuid)
"""
ROWS = """
INSERT INTO scan_jobs (id, kind, status, payload, created_at)
SELECT gen_random_uuid(), 'sandbox', '{status}', jsonb_build_object('source', 'pypi:package-' || n),
    now() - n * interval '1 ms'
FROM generate_series(1, {count}) n ORDER BY 1
"""
RESULTS = """
INSERT INTO sandbox_results (job_id, result, reuse_key)
SELECT id, '{"layer": "ok", "findings": []}', uuid_send(id) || uuid_send(id) FROM scan_jobs
WHERE status = 'done' ON CONFLICT DO NOTHING
"""
# A client claims and finishes by turns, so that pgbench times each by itself. A claim that finds nothing,
# as while another refills the leases, counts as a slow one.
CLIENT = r"""
\set turn :turn + 1
\if :turn % 2 = 1
SELECT max(job::text) AS job, max(lease::text) AS lease, count(*) AS found FROM quaranta.claim('b', 600) \gset
\if :found = 0
\sleep 50 ms
\endif
\elif :found = 1
SELECT quaranta.finish(:job, :lease, 'done', '{"layer": "ok", "findings": []}', NULL, NULL, 'key');
\endif
"""


def run(*command: object, **settings: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=os.environ | settings, cwd="/", capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else sys.exit(f"{' '.join(words)}\n{done.stderr}")


def postgres(name: str) -> str:
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(found[-1]) if found else shutil.which(name) or sys.exit(f"{name} is missing: run scripts/test")


@dataclass
class Bench:
    program: str
    folder: Path

    def url(self, role: str = "warden") -> str:
        return f"postgresql://{role}@/postgres?host={self.folder / 'database'}"

    def sql(self, statement: str) -> str:
        return run(postgres("psql"), "-XAtq", self.url(), "-c", statement)

    def queue(self, *words: object) -> str:
        return run(self.program, "queue", *words, DATABASE_URL=self.url())


@contextmanager
def database(folder: Path) -> Iterator[None]:
    """With PostgreSQL's default settings, so each commit waits for the disk."""
    folder.mkdir()
    folder.parent.chmod(0o755)
    user = []
    if os.geteuid() == 0:
        os.chown(folder, 65534, 65534)
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    run(*user, postgres("initdb"), "--no-sync", "--auth=trust", "--username=warden", "-EUTF8", folder)
    control = [*user, postgres("pg_ctl"), "-D", str(folder)]
    run(*control, "-l", folder / "log", "-o", f"-k {folder} -c listen_addresses=", "start")
    try:
        yield
    finally:
        run(*control, "-m", "immediate", "stop")


def packages_an_hour(bench: Bench, count: int, personas: list[str]) -> Iterator[float]:
    """For each core, with one job a core. Each wheel has a digest of its own, so nothing is reused."""
    cores, cache = len(os.sched_getaffinity(0)), str(bench.folder / "cache")
    python = os.path.realpath(sys.executable)
    artifacts = bench.folder / "artifacts"
    run(python, "-m", "pip", "download", "--no-deps", "--dest", artifacts, SMALL_WHEEL)
    wheel = next(artifacts.iterdir())
    build = [bench.program, "image", "build", "--out", str(bench.folder / "image")]
    image = os.environ.get("SANDBOX_IMAGE") or run(*build, QUARANTA_CACHE=cache, QUARANTA_PYTHON=python)
    for chosen in personas:
        bench.sql("TRUNCATE scan_jobs, sandbox_results")
        for _ in range(count):
            copy = shutil.copy(wheel, tempfile.mkdtemp(dir=artifacts))
            with zipfile.ZipFile(copy, "a") as archive:
                archive.comment = os.fsencode(copy)
            bench.queue("submit", copy)
        run(
            *sealed(),
            *[bench.program, "worker", "--drain", f"--jobs={cores}"],
            HOME=str(bench.folder),
            QUARANTA_CACHE=cache,
            QUARANTA_PYTHON=python,
            DATABASE_URL=bench.url("quaranta_worker"),
            SANDBOX_ENABLED="true",
            SANDBOX_IMAGE=image,
            SANDBOX_ARTIFACT_DIR=str(artifacts),
            SANDBOX_PERSONAS=chosen,
        )
        if bench.sql("SELECT count(*) FROM sandbox_results WHERE reuse_key IS NOT NULL") != str(count):
            sys.exit(f"not every job was traced in full: {bench.sql('SELECT max(error) FROM scan_jobs')}")
        seconds = bench.sql("SELECT extract(epoch FROM max(finished_at) - min(started_at)) FROM scan_jobs")
        yield count * 3600 / float(seconds) / cores


def claim_times(bench: Bench, seconds: int, claims_a_second: int) -> list[float]:
    """In milliseconds, as the client saw them. With a rate of 0, no connection ever pauses."""
    logs, script = Path(tempfile.mkdtemp(dir=bench.folder)), bench.folder / "client.sql"
    script.write_text(CLIENT)
    flags = f"-n -M extended -D turn=0 -c {CONNECTIONS} -T {seconds} -l --log-prefix={logs}/log".split()
    pace = [f"--rate={2 * claims_a_second}"] if claims_a_second else []
    run(postgres("pgbench"), *flags, *pace, "-f", script, bench.url("quaranta_worker"))
    if bench.sql("SELECT count(*) FROM scan_jobs WHERE status = 'queued'") == "0":
        sys.exit("the queue ran dry, so some claims were empty")
    times, turns = [], [0] * CONNECTIONS
    for line in (line for log in logs.iterdir() for line in log.read_text().splitlines()):
        client, _, micros, _, _, _, *lag = map(int, line.split())
        turns[client] += 1
        if turns[client] % 2 == 1:
            times.append((micros - sum(lag)) / 1000)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", type=int, default=12, help="for each number of personas; 0 for none")
    parser.add_argument("--rows", type=int, default=1_000_000, help="finished rows; 0 to time no claims")
    parser.add_argument("--seconds", type=int, default=10, help="for each pace of claiming")
    given = parser.parse_args()
    verdicts = []

    def show(name: str, figure: float, target: str = "", is_met: bool = True) -> None:
        verdicts.append(is_met)
        print(f"| {name} | {figure:,.1f} | {target} | {target and ('yes' if is_met else 'NO')} |", flush=True)

    program = os.path.abspath(Quaranta.built().program)
    with tempfile.TemporaryDirectory() as folder, database(Path(folder, "database")):
        bench = Bench(program, Path(folder))
        bench.sql(WARDENS_TABLE)
        bench.queue("init")
        print("| Measure | Figure | Target | Met |\n|---|---|---|---|")
        if given.packages:
            one, three = packages_an_hour(bench, given.packages, ["developer", "developer,later,ci"])
            show("Small wheels an hour for each core, one persona", one, "600", one >= 600)
            show("The same with three personas", three)
        if given.rows:
            bench.sql(ROWS.format(status="done", count=given.rows))
            bench.sql(RESULTS)
            bench.sql(ROWS.format(status="queued", count=10_000 * given.seconds))
            bench.sql("VACUUM ANALYZE")
            bench.sql("CHECKPOINT")
            for rate in (PACED_CLAIMS, 0):
                times = claim_times(bench, given.seconds, rate)
                pace = f"{len(times) / given.seconds:,.0f} a second" + ("" if rate else ", flat out")
                median = statistics.median(times)
                show(f"Median claim (ms), {CONNECTIONS} connections, {pace}", median, "10", median < 10)
                show("Its 99th percentile (ms)", statistics.quantiles(times, n=100)[-1])
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
