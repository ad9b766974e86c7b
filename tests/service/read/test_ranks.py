"""Ranks from the index, comparisons, and the record over time."""

import random

import pytest

from ledger.policy import ranking
from ledger.service.read import cohort_ranks, listing, operations
from tests.support import examples
from tests.support.commands import kledger


def publish_runs(lab, runs):
    lab.add(examples.revision(), examples.PROTOCOL, examples.environment(), *runs)


@pytest.mark.parametrize("with_intervals", [False, True])
def test_ranks_and_pages_agree_with_the_policy(lab, monkeypatch, with_intervals):
    monkeypatch.setattr(cohort_ranks, "_SMALL", 5)
    dice, entrants, runs = random.Random(5), {}, []
    for n in range(40):
        ns, margin = dice.randrange(100, 125), dice.randrange(3) if with_intervals else 0
        interval = {"confidence95": [ns - margin, ns + margin]} if margin else {}
        run = examples.run(latency={"mean": ns} | interval, observedAt=f"2026-01-01T00:00:{n:02}Z")
        low, high = interval.get("confidence95", (None, None))
        entrants[run.digest] = ranking.Entrant(ns, low, high, run.digest)
        runs.append(run)
    publish_runs(lab, runs)
    for _ in range(2):
        expected = ranking.ranks(entrants.values())
        pages = [lab.backend.cohort(runs[0].digest, start, 7)["runs"] for start in range(0, 42, 7)]
        assert [(r["digest"], r["rank"]) for page in pages for r in page] == list(expected.items())
        for digest, rank in expected.items():
            view = lab.ledger.show(digest)
            assert (view["rank"], view["cohortSize"]) == (rank, len(entrants))
            with lab.instance.read() as tx:
                own = listing.cohort(tx, digest, None, 7)
            assert own == lab.backend.cohort(digest, list(expected).index(digest) // 7 * 7, 7)
        listed = lab.ledger.show(examples.revision().digest)["runs"]
        assert {row["run"]: row["rank"] for row in listed if row["rank"]} == expected
        for leader in [digest for digest, rank in expected.items() if rank == 1]:
            lab.ledger.retract(leader, reason="So that every rank moves.")
            del entrants[leader]


def test_an_operation_leads_with_attestors_and_traces_the_record(lab):
    times = {1: 500, 2: 600, 3: 400, 4: 400, 5: 450, 6: 300}
    runs = [examples.run(ns, observedAt=f"2026-01-0{day}T00:00:00Z") for day, ns in times.items()]
    publish_runs(lab, runs[::-1])
    lab.attestor().rerun(lab.claim())
    with lab.instance.read() as tx:
        attested, large, small = operations.operation(tx, "double", 0)["cohorts"]
    assert (attested["class"], large["size"], small["size"]) == ("attested", 6, 1)
    assert [step["run"] for step in large["record"]] == [runs[n].digest for n in (0, 2, 5)]


@pytest.mark.parametrize(
    ("changes", "part", "field"),
    [
        ({"hardware": examples.L4}, "environment", "hardware.product"),
        ({"protocolDigest": examples.PROTOCOL.digest}, "protocol", "harness.name"),
        (
            {"hardware": examples.L4, "workloadDigest": examples.CASES[0].digest},
            "workload",
            "axes.size",
        ),
        ({"timing": {"primaryStatistic": "median", "latencyNs": {"median": 5}}}, "metric", None),
    ],
)
def test_a_comparison_names_the_first_difference_and_gives_no_ratio(lab, changes, part, field):
    view = lab.ledger.compare(lab.claim(), lab.claim(), lab.claim(**changes))
    assert (view["difference"]["part"], view["difference"]["field"]) == (part, field)
    assert view["summary"].startswith("Runs 1 and 3 cannot be compared")
    assert (view["comparable"], {run["ratio"] for run in view["runs"]}) == (False, {None})


def test_search_and_compare_in_the_terminal(lab, url):
    fast, slow = lab.claim(), lab.claim(150_000)
    for where in (lab.path, url):
        found = kledger("search", "double", "kind:run", "--limit", 1, "--ledger", where)
        assert (slow[7:19] in found.out, "--cursor" in found.out) == (True, True)
        assert "1.500×" in kledger("compare", fast, slow, "--ledger", where).out
        assert kledger("compare", fast, "--ledger", where).code == 1
