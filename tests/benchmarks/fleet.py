"""Many simulated attestors on PostgreSQL, a reader of pages, and a server that is killed.

Each attestor has its own key and grant, and speaks HTTP as the daemon does. The busy ones rerun a
new kernel every 30 seconds. The idle ones have another GPU, for which no job is ever queued.
Pages are read from the attestors' server, and from a second one on the same database.
"""

import argparse
import contextlib
import multiprocessing
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx

from attestor.daemon.loop import IDLE_SECONDS, RETRY_SECONDS
from ledger.client.attestor import RemoteAttestor
from ledger.core.errors import Unavailable
from ledger.records.predicates import AttestorGrant
from ledger.service.write import root_chain
from ledger.store.storage import Storage
from tests.support import examples, servers
from tests.support.lab import Lab

JOB_SECONDS = 30


def patiently(act, *arguments):
    while True:
        with contextlib.suppress(Unavailable):
            return act(*arguments)
        time.sleep(RETRY_SECONDS)


def sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


def attest(attestor, desk, stop, delivered):
    """A result is due every 30 seconds, counted from the first lease."""
    stop.wait(random.uniform(0, JOB_SECONDS))
    due = time.monotonic()
    while not stop.is_set():
        if (lease := patiently(desk.lease, attestor.offer)) is None:
            with contextlib.suppress(Unavailable):
                while not stop.wait(IDLE_SECONDS) and not desk.wait(attestor.offer):
                    pass
            continue
        due += JOB_SECONDS
        sleep_until(due - JOB_SECONDS / 3)
        with contextlib.suppress(Unavailable):
            desk.renew(lease["entry"]["job"])
        sleep_until(due)
        patiently(desk.deliver, result := attestor.result(lease))
        delivered.append(result.statements[0].digest)


def read(url, claims, seconds):
    """In a process of its own, or it would time its wait for the attestors' threads too."""
    times, end = [], time.monotonic() + seconds
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        while time.monotonic() < end:
            time.sleep(0.25)
            run = f"/runs/{random.choice(claims)}"
            path = random.choice(["/", "/queue", "/leaderboards/double", "/search?q=double", run])
            with contextlib.suppress(httpx.TransportError):  # The server has been killed.
                times.append(1e3 * http.get(path).raise_for_status().elapsed.total_seconds())
    return times


def prepare(lab, options):
    gpus = [examples.H100] * options.busy + [examples.L4] * (options.attestors - options.busy)
    attestors = [lab.attestor(hardware=gpu, granted=False) for gpu in gpus]
    with lab.instance.write() as tx:
        for one, gpu in zip(attestors, gpus, strict=True):
            grant = AttestorGrant(str(one.key.public), "alpha", [gpu["product"]], "namespaces")
            root_chain.append(lab.instance, tx, root_chain.key_subject(one.key.public), grant)
    codes = [b"# %d" % n for n in range(options.busy * (options.seconds // JOB_SECONDS + 2))]
    lab.add(*map(examples.revision, codes), blobs=codes)
    claims = [lab.claim(revision=examples.revision(code)) for code in codes]
    for claim in claims:
        lab.ledger.rerun(claim)
    return attestors, claims


def run(lab, options):
    attestors, claims = prepare(lab, options)
    (port,), stop, delivered = servers.free_ports(1), threading.Event(), []
    second, second_url = servers.start_server(lab.path, "--quiet")
    readers = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
    server, url = servers.start_server(lab.path, "--quiet", port=port)
    desks = [RemoteAttestor(url, lab.origin, one.key) for one in attestors]
    work = [(attest, (*pair, stop, delivered)) for pair in zip(attestors, desks, strict=True)]
    threads = [threading.Thread(target=f, args=args, daemon=True) for f, args in work]
    for thread in threads:
        thread.start()
    time.sleep(JOB_SECONDS)
    start = time.monotonic()
    urls = {"the attestors' server": url, "a second server": second_url}
    pages = {name: readers.submit(read, at, claims, options.seconds) for name, at in urls.items()}
    for kills_left in range(options.kills, -1, -1):
        time.sleep(options.seconds / (options.kills + 1))
        if kills_left:
            server.kill(), server.wait()
            server, _ = servers.start_server(lab.path, "--quiet", port=port)
    rate = len(delivered) / (time.monotonic() - start)
    stop.set()
    for thread in threads:
        thread.join()
    readers.shutdown()
    server.kill(), second.kill()
    with lab.instance.read() as tx:
        logged = Counter(tx.catalogue.statements("rerun", None, tx.log.size()))
    print(f"Results: {rate:.1f} a second, of {options.busy / JOB_SECONDS:.1f} wanted")
    print(
        f"Lost: {len(set(delivered) - logged.keys())}. Logged twice: {logged.total() - len(logged)}"
    )
    for name, times in pages.items():
        middle, *_, tail = statistics.quantiles(times.result(), n=20)[9:]
        print(f"Pages from {name}: median {middle:.0f} ms, 95th percentile {tail:.0f} ms")
    print(f"fsck: {lab.fsck() or 'sound'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"attestors": 1000, "busy": 200, "seconds": 120, "kills": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    # Or a thousand threads, each waking every 5 ms to ask for the GIL, take a core from the server.
    sys.setswitchinterval(1)
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.postgres() as new_database,
        Lab(Path(folder), storage=Storage(new_database())) as lab,
    ):
        run(lab, parser.parse_args())


if __name__ == "__main__":
    main()
