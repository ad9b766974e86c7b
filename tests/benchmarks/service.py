"""The ledger's speed, each figure beside its baseline from the same run. `make bench` runs it.

Needs wrk. With --work, the ledgers that it builds are kept and used again.
"""

import argparse
import compileall
import contextlib
import json
import os
import random
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import ledger
from ledger.policy import rules
from ledger.records import manifest
from ledger.service.admin import creation
from ledger.store.storage import Storage
from tests.benchmarks import synthetic, tools
from tests.benchmarks.tools import alternating, kledger, report, report_costs, timed
from tests.support import servers, shared
from tests.support.lab import Lab

# `http` comes last, since it adds records.
MEASURES = ["verify", "pages", "audit", "catalogue", "scaling", "http"]
BASELINE = [sys.executable, Path(__file__).with_name("baselines.py")]
CATALOGUE_RECORDS = 18_819
REQUESTS, REPEATS = 200, 41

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


class Bench:
    def __init__(self, work, options):
        self.work, self.records, self.rounds = work, options.records, options.rounds
        self.postgres, self.other = options.postgres, options.against
        self.pythons = [sys.executable, *([self.other] if self.other else [])]
        # An older checkout cannot open a ledger that has adopted a newer policy.
        self.policy = 1 if self.other else rules.NEWEST
        self.cohort, self.notes = self.records // 20, self.records // 100

    def compare(self, measure, baseline, rounds=None):
        """Medians of `measure` with our Python, of the baseline, and with the other Python."""
        ours, *others = (partial(measure, python) for python in self.pythons)
        return alternating(rounds or self.rounds, ours, baseline, *others)

    def storage(self):
        return Storage(self.postgres and servers.create_database(self.postgres))

    def file(self, name, text):
        (self.work / name).write_text(text)
        return self.work / name

    def scratch(self):
        return Path(tempfile.mkdtemp(dir=self.work))

    def ledger(self, size):
        """A ledger of this many entries, and what to ask it about."""
        folder = self.work / f"{size}-cohort-{self.cohort}-policy-{self.policy}"
        if not (folder / "facts.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            with Lab(folder, storage=self.storage(), policy=self.policy) as lab:
                facts = synthetic.extremes(lab, self.cohort, self.notes)
                facts["operations"] = synthetic.grow(lab, 0, size)
                (folder / "trust.json").write_text(json.dumps(lab.ledger.trust()))
            (folder / "facts.json").write_text(json.dumps(facts))
        facts = json.loads((folder / "facts.json").read_text())
        return folder / "ledger", facts

    def importing(self, path, python):
        folder = self.scratch() / "ledger"
        creation.create(folder, storage=self.storage()).close()
        own = opened_by(python, folder)
        return timed(*kledger(python), "import", "kernelindex", path, "--ledger", own)

    def build(self):
        for size in (self.records // 10, self.records):
            self.ledger(size)

    def catalogue(self):
        path = shared.FOLDER / "data/kernelindex-catalog.jsonl.zst"
        if not path.exists():
            print(f"| Import of the catalogue | not measured: there is no {path.name} | | |")
            return
        costs = self.compare(
            partial(self.importing, path),
            lambda: timed(*BASELINE, "catalogue", path, self.scratch() / "baseline.db"),
        )
        report_costs("Import of the catalogue", costs)

    def scaling(self):
        costs = []
        for count in (10 * CATALOGUE_RECORDS, CATALOGUE_RECORDS):
            if not (path := self.work / f"export-{count}.jsonl.gz").exists():
                synthetic.write_export(path, count)
            costs.append(self.importing(path, sys.executable))
        report_costs("Import of ten times as many", costs)

    def audit(self):
        folder, _ = self.ledger(self.records)
        database = json.loads((folder / "ledger.json").read_text())["storage"].get("database")
        audit = "audit", "--trust", folder.parent / "trust.json", "--full", "--ledger"
        costs = self.compare(
            lambda python: timed(*kledger(python), *audit, opened_by(python, folder)),
            lambda: timed(*BASELINE, "audit", database or folder / "ledger.db"),
        )
        report_costs("Full audit", costs)

    def verify(self):
        folder, facts = self.ledger(self.records // 10)
        trust = folder.parent / "trust.json"
        # Each checkout verifies its own proof, since an older one may not read the newer format.
        proofs = {python: self.scratch() / "proof.json" for python in self.pythons}
        for python, proof in proofs.items():
            own = opened_by(python, folder)
            timed(*kledger(python), "proof", facts["noted"], "-o", proof, "--ledger", own)
        costs = self.compare(
            lambda python: timed(*kledger(python), "verify", proofs[python], "--trust", trust),
            lambda: timed(sys.executable, "-c", "import cryptography.x509"),
            rounds=21,
        )
        report("Cold `verify`, wall time", "ms", *(1e3 * cost.wall for cost in costs))
        report("Cold `verify`, CPU time", "ms", *(1e3 * cost.cpu for cost in costs))

    def http(self):
        folder, facts = self.ledger(self.records // 10)
        with contextlib.ExitStack() as stack:
            bare = stack.enter_context(tools.serving(*BASELINE, "route"))
            baseline = partial(tools.load, bare, self.file("nothing.lua", ""))
            started = {
                python: stack.enter_context(tools.serving_ledger(python, opened_by(python, folder)))
                for python in self.pythons
            }
            for name, script in self.load_scripts(folder, facts).items():
                results = self.compare(lambda p, s=script: tools.load(started[p], s(p)), baseline)
                report(name, "a second", *(one.per_second for one in results))
                report(f"{name}, server CPU", "µs", *(one.cpu_microseconds for one in results))

    def load_scripts(self, folder, facts):
        operations = map(synthetic.operation_records, range(min(400, facts["operations"])))
        digests = [record.digest for records in operations for record in records]
        random.Random(0).shuffle(digests)
        listed = self.file("digests", "\n".join(digests))

        def publishes(python):
            create = "tokens", "create", "bench", "--scope", "publish", "--json", "--ledger"
            made = subprocess.check_output([*kledger(python), *create, opened_by(python, folder)])
            return self.file("publishes.lua", PUBLISHES % json.loads(made)["token"])

        return {
            "Record by digest": lambda _: self.file("reads.lua", READS % listed),
            "Single-record publishes": publishes,
        }

    def pages(self):
        """The baseline is a ledger a tenth as large. The servers are asked in turn.

        The first time, what a page needs may have to come from the disk.
        """
        sizes = self.records, self.records // 10
        with contextlib.ExitStack() as stack:
            started = (tools.serving_ledger(sys.executable, self.ledger(n)[0]) for n in sizes)
            clients = [stack.enter_context(server).http for server in started]
            for visit in ("first visit", "second visit"):
                paths = list(map(self.paths, sizes))
                for name in paths[0]:
                    turns = zip(*(own[name] for own in paths), strict=True)
                    times = [list(map(milliseconds, clients, turn)) for turn in turns]
                    # The first request loads templates.
                    tails = map(percentile_95, zip(*times[1:], strict=True))
                    report(f"{name}, {visit}, 95th percentile", "ms", *tails)

    def paths(self, size):
        folder, facts = self.ledger(size)
        chance = random.Random(0)
        picks = [
            synthetic.operation_records(chance.randrange(facts["operations"]))
            for _ in range(REQUESTS)
        ]
        operations, runs = [records[0] for records in picks], [records[-1] for records in picks]
        with ledger.connect(folder) as reader:
            crowded = manifest.parse(reader.show(facts["crowded"])["manifest"])
        queries = [
            "{family}",
            "{name}",
            "{family} gpu:h100 level:reported",
            "kernel dtype:fp32 {family}",
        ]
        return {
            "Run page": [f"/runs/{run.digest}" for run in runs],
            "Operation page": [f"/operations/{operation.digest}" for operation in operations],
            "Search": [
                "/search?q=" + chance.choice(queries).format(name=operation.name, **operation.spec)
                for operation in operations
            ],
            "List of operations": [f"/leaderboards?cursor={50 * n}" for n in range(REPEATS)],
            "Operation's feed": [f"/feeds/{one.digest}.atom" for one in operations[:REPEATS]],
            "Proof": [f"/api/v1/proofs/{run.digest}" for run in runs],
            f"Run page, cohort of {self.cohort:,}": [f"/runs/{facts['crowded']}"] * REPEATS,
            "Its ranking": [f"/cohorts/{facts['crowded']}"] * REPEATS,
            "Its revision's page": [f"/implementations/{crowded.revision}"] * REPEATS,
            "Search for the commonest word, by time": ["/search?q=kernel+sort:time"] * REPEATS,
            f"Operation page, cohort of {self.cohort:,}, after a write": crowded_operation(folder),
            f"Run page, {self.notes:,} notes": [f"/runs/{facts['noted']}"] * REPEATS,
        }


def opened_by(python, folder):
    """An older checkout cannot open our tables, so it mirrors the log, and is given our keys."""
    if python == sys.executable:
        return folder
    copy, trust = folder.with_name("other"), folder.with_name("other-trust.json")
    if not copy.exists():
        timed(*kledger(sys.executable), "trust", "-o", trust, "--ledger", folder)
        with tools.serving_ledger(sys.executable, folder) as ours:
            timed(
                *kledger(python), "mirror", copy, "--trust", trust, "--ledger", ours.http.base_url
            )
        stored = shutil.ignore_patterns("ledger.db*", "blobs")
        shutil.copytree(folder, copy, ignore=stored, dirs_exist_ok=True)
    return copy


def crowded_operation(folder):
    """The server caches this page until the next write, so make one before each request."""
    with ledger.connect(folder) as writer:
        for _ in range(REPEATS):
            project = manifest.build(manifest.PROJECT, "idle", {"name": secrets.token_hex()})
            writer.add(project.value)
            yield "/operations/double"


def milliseconds(http, path):
    return 1e3 * http.get(path).raise_for_status().elapsed.total_seconds()


def percentile_95(times):
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("measures", nargs="*", default=MEASURES, help=f"build, {', '.join(MEASURES)}")
    add("--records", type=int, default=1_000_000, help="the entries of the larger ledger")
    add("--rounds", type=int, default=3, help="how many rounds a median is taken of")
    add("--work", type=Path, help="a folder in which to keep the ledgers")
    either = parser.add_mutually_exclusive_group().add_argument  # A mirror is made on SQLite.
    either("--against", metavar="PYTHON", help="another checkout's Python, to measure in turn")
    either("--postgres", metavar="URL", help="a server on which to create databases")
    return parser.parse_args()


def main():
    options = parse_arguments()
    with contextlib.ExitStack() as stack:
        work = options.work or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        compileall.compile_dir(Path(ledger.__file__).parent, quiet=1)  # As an installation has it.
        work.mkdir(parents=True, exist_ok=True)
        os.environ["XDG_STATE_HOME"] = str(work.resolve() / "state")
        bench = Bench(work, options)
        tools.print_header(with_other=bool(options.against))
        for measure in options.measures:
            getattr(bench, measure)()


if __name__ == "__main__":
    main()
