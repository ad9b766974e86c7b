"""How delivery, pages and the proof grow as one kernel is rerun again and again.

python -m tests.benchmarks.reruns 30 300 3000
python -m tests.benchmarks.reruns --claims 30 100 300
"""

import gzip
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import click
import httpx

from ledger.protocol.requests import RerunRequest
from ledger.records.batch import Batch
from ledger.service.write import reruns
from ledger.service.write.publish import publish
from tests.support import examples, servers
from tests.support.lab import SEALED, Lab
from tests.support.reports import timed

REPEATS = 5


def grow(lab, attestor, claim, count):
    """In one transaction and with one update of the index, which takes minutes less."""
    with lab.instance.write() as tx:
        results = []
        for _ in range(count):
            job = reruns.request(tx, RerunRequest(claim), "operator")
            lease = reruns.lease(tx, attestor.key.public, attestor.offer, 60)
            tx.queue.abandon(job.id, "So that the next request makes another.")
            results.append(attestor.result(lease, random.randrange(99_000, 101_000)))
        parts = ("records", "blobs", "statements")
        merged = {part: [x for one in results for x in getattr(one, part)] for part in parts}
        publish(tx, Batch(**merged), reruns.attestor_name(attestor.key.public))


def median_ms(act, prepare=lambda: None):
    times = []
    for _ in range(REPEATS):
        prepared, start = prepare(), time.perf_counter()
        act(prepared)
        times.append(1e3 * (time.perf_counter() - start))
    return f"{statistics.median(times):,.0f} ms"


def measure(lab, http, attestor, claim):
    paths = (f"/runs/{claim}", f"/implementations/{examples.revision().digest}", "/queue")

    def view(path):
        return lambda _: http.get(path).raise_for_status()

    yield median_ms(attestor.desk.deliver, lambda: attestor.result(attestor.lease(claim)))
    yield from (median_ms(view(path)) for path in (*paths, "/api/v1/jobs"))
    proof = json.dumps(lab.ledger.proof(claim), separators=(",", ":")).encode()
    yield from (f"{len(data) / 1e3:,.0f} KB" for data in (proof, gzip.compress(proof)))
    yield from (median_ms(view(path), lambda: attestor.rerun(claim)) for path in paths[:2])


def many_claims(sizes):
    """As a nightly job makes them: each has its own time, and one sealed rerun."""
    print("| Claims | Delivery |")
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        lab.trust_to_seal()
        attestor, case, done = lab.attestor(), examples.run().workload, 0

        def lease():
            return attestor.lease_work(lab.claim(random.randrange(99_000, 101_000)), case)

        def deliver(leased):
            samples = timed(100_000, sealed=[random.randrange(97_000, 99_000)])
            attestor.report(leased, (case, samples), protocol=SEALED)

        for size in sizes:
            for _ in range(size - REPEATS - done):
                deliver(lease())
            print(f"| {size:,} | {median_ms(deliver, lease)} |", flush=True)
            done = size


def one_claim(sizes):
    print(
        "| Reruns | Delivery | Claim's page | Kernel's page | `/queue` | Job list "
        "| Proof | gzip | Claim's page after a rerun | Kernel's page after a rerun |"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        Lab(Path(folder)) as lab,
        servers.serving(lab.instance) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=None) as http,
    ):
        claim, attestor, done = lab.claim(), lab.attestor(), 0
        for size in sizes:
            grow(lab, attestor, claim, size - REPEATS - done)
            print(f"| {size:,} |", " | ".join(measure(lab, http, attestor, claim)), "|", flush=True)
            done = size + 2 * REPEATS


@click.command()
@click.option("--claims", is_flag=True, help="Give each rerun a claim of its own.")
@click.argument("sizes", nargs=-1, type=int)
def main(claims, sizes):
    random.seed(0)
    (many_claims if claims else one_claim)(sizes)


if __name__ == "__main__":
    main()
