"""The ledger's speed, each figure beside its baseline from the same run. `make bench` runs it.

    python -m tests.benchmarks.service [--postgres URL] [--records N] [--work DIR] [MEASURE...]

Needs wrk. With --work, the ledgers that it builds are kept and used again.
"""

import argparse
import compileall
import contextlib
import json
import os
import random
import re
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

import ledger
from ledger.records import manifest
from ledger.records.batch import Batch, Record
from ledger.service import founding
from ledger.service.embedded import Embedded
from ledger.service.instance import Instance
from ledger.store.storage import Storage
from tests.benchmarks import synthetic
from tests.support import servers, shared
from tests.support.lab import Lab

KLEDGER = [sys.executable, "-m", "ledger"]
BASELINE = [sys.executable, Path(__file__).with_name("baselines.py")]
CATALOGUE_RECORDS = 18_819
LOAD_SECONDS, CLIENTS, REQUESTS, ROUNDS = 4, 32, 200, 3

# A small parent of its own, since a child's peak memory starts from its parent's.
METER = [sys.executable, Path(__file__).with_name("meter.py")]
READS = """
local paths = {}
for line in io.lines("%s") do paths[#paths + 1] = wrk.format("GET", "/api/v1/records/" .. line) end
local n = 0
request = function() n = n %% #paths + 1; return paths[n] end
"""
PUBLISHES = """
local n, run = 0, os.time()
local body = [[{"version":1,"records":[{"manifest":{"apiVersion":"kernelindex.dev/v1alpha1",
"kind":"SoftwareProject","metadata":{"name":"p-%%d-%%d"},"spec":{"name":"Project %%d %%d"}}}]}]]
request = function()
  n = n + 1
  local headers = {Authorization = "Bearer %s"}
  return wrk.format("POST", "/api/v1/records", headers, body:format(run, n, run, n))
end
"""


def timed(*command):
    """A command's wall time in seconds, and its peak memory in MB."""
    done = subprocess.run([*METER, *map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return tuple(map(float, done.stdout.split()))


def medians(rounds):
    return map(statistics.median, zip(*rounds, strict=True))


def report(measure, ours, baseline, unit, extra=""):
    figures = [f"{value:,.{0 if value >= 100 else 1}f} {unit}" for value in (ours, baseline)]
    print(f"| {measure} | {figures[0]}{extra} | {figures[1]} | {ours / baseline:.2f} |", flush=True)


class Bench:
    def __init__(self, work, records, postgres):
        self.work, self.records, self.postgres = work, records, postgres

    def storage(self):
        return Storage(self.postgres and servers.create_database(self.postgres))

    def empty(self):
        folder = Path(tempfile.mkdtemp(dir=self.work)) / "ledger"
        founding.found(folder, storage=self.storage()).close()
        return folder

    def ledger(self, size):
        """A ledger of this many entries, and what to ask it about."""
        folder = self.work / str(size)
        if not (folder / "facts.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            with Lab(folder, storage=self.storage()) as lab:
                facts = synthetic.extremes(lab)
                facts["operations"] = synthetic.grow(lab, 0, size)
                (folder / "trust.json").write_text(json.dumps(lab.ledger.trust()))
            (folder / "facts.json").write_text(json.dumps(facts))
        facts = json.loads((folder / "facts.json").read_text())
        return folder / "ledger", facts

    def build(self):
        for size in (self.records // 10, self.records):
            self.ledger(size)

    def catalogue(self):
        path = shared.FOLDER / "data/kernelindex-catalog.jsonl.zst"
        if not path.exists():
            return print(f"| Import of the catalogue | not measured: there is no {path.name} | | |")
        rounds = []
        for folder in (self.empty() for _ in range(5)):
            ours = timed(*KLEDGER, "import", "kernelindex", path, "--ledger", folder)
            rounds.append([ours[0], timed(*BASELINE, "catalogue", path, folder / "baseline.db")[0]])
        return report("Import of the catalogue", *medians(rounds), "s")

    def scaling(self):
        results = []
        for count in (10 * CATALOGUE_RECORDS, CATALOGUE_RECORDS):
            if not (path := self.work / f"export-{count}.jsonl.gz").exists():
                synthetic.write_export(path, count)
            results.append(timed(*KLEDGER, "import", "kernelindex", path, "--ledger", self.empty()))
        for what, unit, pair in zip(
            ("time", "memory"), ("s", "MB"), zip(*results, strict=True), strict=True
        ):
            report(f"Import of ten times as many, {what}", *pair, unit)

    def http(self):
        folder, facts = self.ledger(self.records // 10)
        held = (synthetic.operation_records(n) for n in range(min(400, facts["operations"])))
        digests = [one.digest for records in held for one in records]
        (self.work / "digests").write_text(
            "\n".join(random.Random(0).sample(digests, len(digests)))
        )
        with contextlib.closing(Instance.open(folder)) as instance:
            token = servers.token(instance, "bench", "publish")
        (port,) = servers.free_ports(1)
        route = subprocess.Popen([*BASELINE, "route", str(port)])
        with (
            running(route, f"http://127.0.0.1:{port}") as bare,
            running(*servers.start_server(folder, "--quiet")) as ours,
        ):
            loads = (bare, ""), (ours, READS % (self.work / "digests")), (ours, PUBLISHES % token)
            rounds = [[self.load(*load) for load in loads] for _ in range(ROUNDS)]
        baseline, reads, publishes = medians(rounds)
        report("Record by digest", reads, baseline, "a second")
        report("Single-record publishes", publishes, baseline, "a second")

    def load(self, http, script):
        (self.work / "load.lua").write_text(script)
        flags = ["-t1", f"-c{CLIENTS}", f"-d{LOAD_SECONDS}s", "-s", self.work / "load.lua"]
        output = subprocess.run(
            ["wrk", *flags, str(http.base_url)], capture_output=True, text=True, check=True
        ).stdout
        assert "Non-2xx" not in output, output
        return float(re.search(r"Requests/sec: *([0-9.]+)", output)[1])

    def pages(self):
        """Both ledgers are asked in turn, so that a change in the machine's speed affects both.

        The first time, what a page needs may have to come from the disk.
        """
        sizes = self.records, self.records // 10
        with contextlib.ExitStack() as stack:
            folders = [self.ledger(size)[0] for size in sizes]
            started = (running(*servers.start_server(folder, "--quiet")) for folder in folders)
            clients = list(map(stack.enter_context, started))
            for visit in ("first visit", "second visit"):
                large, small = map(self.paths, sizes)
                for name in large:
                    pairs = zip(large[name], small[name], strict=True)
                    times = [list(map(milliseconds, clients, pair)) for pair in pairs]
                    # The first request loads templates.
                    tails = map(percentile_95, zip(*times[1:], strict=True))
                    report(f"{name}, {visit}, 95th percentile", *tails, "ms")

    def paths(self, size):
        folder, facts = self.ledger(size)
        chance = random.Random(0)
        picks = [
            synthetic.operation_records(chance.randrange(facts["operations"]))
            for _ in range(REQUESTS)
        ]
        queries = [
            "{family}",
            "{name}",
            "{family} gpu:h100 level:reported",
            "kernel dtype:fp32 {family}",
        ]
        return {
            "Run page": [f"/runs/{held[-1].digest}" for held in picks],
            "Operation page": [f"/operations/{held[0].digest}" for held in picks],
            "Search": [
                "/search?q=" + chance.choice(queries).format(name=held[0].name, **held[0].spec)
                for held in picks
            ],
            "Proof": [f"/api/v1/proofs/{held[-1].digest}" for held in picks],
            "Run page, cohort of 50,000": [f"/runs/{facts['crowded']}"] * 41,
            "Operation page, cohort of 50,000, after a write": crowded_operation(folder),
            "Run page, 10,000 notes": [f"/runs/{facts['noted']}"] * 41,
        }

    def audit(self):
        folder, _ = self.ledger(self.records)
        database = json.loads((folder / "ledger.json").read_text())["storage"].get("database")
        flags = "--ledger", folder, "--trust", folder.parent / "trust.json", "--full"
        seconds, memory = timed(*KLEDGER, "audit", *flags)
        bare, _ = timed(*BASELINE, "audit", database or folder / "ledger.db")
        report("Full audit", seconds, bare, "s", f", {memory:.0f} MB")

    def verify(self):
        folder, facts = self.ledger(self.records // 10)
        timed(*KLEDGER, "proof", facts["noted"], "-o", self.work / "proof.json", "--ledger", folder)
        commands = (
            [*KLEDGER, "verify", self.work / "proof.json", "--trust", folder.parent / "trust.json"],
            [sys.executable, "-c", "import cryptography.x509"],
        )
        pairs = [[1e3 * timed(*command)[0] for command in commands] for _ in range(21)]
        report("Cold `verify`", *medians(pairs), "ms")


def crowded_operation(folder):
    """The server remembers this page until the next write, so make one before each request."""
    with contextlib.closing(Instance.open(folder)) as instance:
        for _ in range(41):
            project = manifest.build(manifest.PROJECT, "idle", {"name": secrets.token_hex()})
            Embedded(instance).publish(Batch([Record(project)]))
            yield "/operations/double"


def milliseconds(http, path):
    return 1e3 * http.get(path).raise_for_status().elapsed.total_seconds()


def percentile_95(times):
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


@contextlib.contextmanager
def running(process, url):
    try:
        with httpx.Client(
            base_url=url, trust_env=False, timeout=120, follow_redirects=True
        ) as http:
            servers.until(lambda: http.get("/"))
            yield http
    finally:
        process.terminate()
        process.wait()


def main():
    # `http` comes last, since it adds records.
    everything = [
        "verify",
        "pages",
        "audit",
        "catalogue",
        "scaling",
        "http",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "measures", nargs="*", default=everything, help=f"build, {', '.join(everything)}"
    )
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--postgres", metavar="URL", help="a server on which to create databases")
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        work = options.work or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        compileall.compile_dir(Path(ledger.__file__).parent, quiet=1)  # As an installation has it.
        work.mkdir(parents=True, exist_ok=True)
        os.environ["XDG_STATE_HOME"] = str(work / "state")
        bench = Bench(work, options.records, options.postgres)
        print("| Measure | Ours | Baseline | Ratio |\n|---|---|---|---|")
        for measure in options.measures:
            getattr(bench, measure)()


if __name__ == "__main__":
    main()
