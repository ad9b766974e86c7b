"""A kernel, a slower one, and reruns that time one against the other."""

import dataclasses

from ledger.records import ratios, submission
from ledger.records.speedups import REFERENCE, Baseline
from tests.support import examples, reports
from tests.support.lab import PROBLEM

SLOWER_CODE = examples.CODE + b"# slower\n"
KERNEL, SLOWER = examples.revision(), examples.revision(code=SLOWER_CODE)
CASE = examples.CASES[1].digest


def publish(lab):
    lab.add(KERNEL, SLOWER, blobs=[examples.CODE, SLOWER_CODE])


def admit_reference(lab, ns):
    files = {"reference.py": b"# takes %d ns\n" % ns}
    lab.admit([version := dataclasses.replace(PROBLEM, files=files, dialect="sol_execbench")])
    return version.digest


def claim(lab, ratio, baseline=SLOWER.digest, problem=PROBLEM.digest):
    """`problem` is the version whose reference is meant, if that is the baseline."""
    publish(lab)
    baseline = Baseline(baseline, problem if baseline == REFERENCE else None)
    records = submission.speedup_claim(KERNEL, CASE, ratio, baseline, examples.H100)
    lab.add(*records)
    return records[0].digest


def answer(attestor, lease, baseline_ns, found=None, **terms):
    """The kernel takes 100 µs in every round."""
    speedup = ratios.speedup([100_000] * len(baseline_ns), baseline_ns) if baseline_ns else None
    terms = {"baseline": lease["entry"].get("baseline"), "speedup": speedup} | terms
    return attestor.report(lease, (CASE, found or reports.timed(100_000)), **terms)[0]
