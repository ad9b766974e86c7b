"""Random histories of a ledger, made with the requests that its users and its root make."""

import dataclasses
import random
from contextlib import suppress

from ledger.core.errors import Invalid
from ledger.protocol.requests import CorrectionRequest
from ledger.records import ratios, submission
from ledger.records.predicates import Withdrawal
from ledger.records.speedups import Baseline
from ledger.service.admin import admitting
from ledger.service.auth.callers import OPERATOR, Caller
from ledger.service.embedded import EmbeddedBackend
from tests.support import examples
from tests.support.lab import PROBLEM, SEALED
from tests.support.reports import timed
from tests.support.speedups import CASE

# The second is a copy of the first under another name, and so shares its reruns.
REVISIONS = (
    examples.revision(),
    examples.revision(name="a-copy", projectRevision={"version": "copy"}),
    examples.revision(examples.CODE + b"# another\n", "another"),
)


class History:
    """`owners` has every run and revision so far, and `done` the steps that were not refused."""

    def __init__(self, lab, seed):
        self.lab, self.random = lab, random.Random(seed)
        self.attestors = [lab.attestor("alpha"), lab.attestor("beta")]
        self.owners, self.claims, self.reruns, self.done = {}, [], [], set()
        self.problem = PROBLEM
        for revision, owner in zip(REVISIONS, ("ann", "bob", "bob"), strict=True):
            lab.add(revision, blobs=[examples.CODE, examples.CODE + b"# another\n"], by=owner)
            self.owners[revision.digest] = owner
        self.claim()

    def advance(self, steps):
        weights = {self.claim: 4, self.rerun: 12, self.retract: 1.5, self.supersede: 1}
        weights |= {self.lift: 1, self.revoke: 0.5, self.withdraw: 0.7}
        for step in self.random.choices(list(weights), list(weights.values()), k=steps):
            with suppress(Invalid):
                self.done.add(step() or step.__name__)

    def claim(self):
        pick = self.random.choice
        owner, hardware = pick(["ann", "bob"]), pick([examples.H100] * 5 + [examples.L4])
        work = {"revision": pick(REVISIONS), "workloadDigest": pick(examples.CASES).digest}
        made = self.lab.claim(pick([50_000, 100_000, 100_000, 200_000]), hardware, owner, **work)
        self.claims.append(made)
        self.owners[made] = owner

    def rerun(self):
        pick = self.random.choice
        subject = pick(pick([self.claims] * 4 + [list(self.owners)]))
        status = pick(["passed"] * 12 + ["runtime_error", "incorrect_numerical"])
        made = pick(self.attestors).rerun(
            subject, pick([98_000, 103_000, 103_000, 190_000]), status
        )
        self.reruns.append((made, status))
        self.owners[made] = OPERATOR
        return status

    def retract(self):
        self._correct("retract", self.random.choice(list(self.owners)))

    def supersede(self):
        self._correct("supersede", self.random.choice(self.claims), self.claims[-1])

    def lift(self):
        wrong = [run for run, status in self.reruns if status == "incorrect_numerical"]
        request = CorrectionRequest("lift", self.random.choice(wrong or self.claims), "A test.")
        self.lab.backend.correct(request)

    def revoke(self):
        ended = self.attestors.pop(0)
        self.attestors.append(self.lab.attestor(self.random.choice(["alpha", "beta"])))
        since = self.random.randrange(max(0, self.lab.size() - 30), self.lab.size())
        self.lab.revoke(ended, **self.random.choice([{}, {"voidFrom": since}]))

    def withdraw(self):
        """Another version of the problem takes its place, so that reruns can go on."""
        withdrawal = Withdrawal("A test.", void=self.random.random() < 0.5)
        with self.lab.instance.write() as tx:
            admitting.withdraw(self.lab.instance, tx, self.problem.digest, withdrawal)
        files = {"reference.py": b"# version %d\n" % self.lab.size()}
        self.problem = dataclasses.replace(PROBLEM, files=files)
        self.lab.admit([self.problem])
        return "void" if withdrawal.void else "withdraw"

    def _correct(self, action, subject, replacement=None):
        owner = EmbeddedBackend(self.lab.instance, Caller(self.owners[subject]))
        by = self.random.choice([owner, owner, self.lab.backend])
        by.correct(CorrectionRequest(action, subject, "A test.", replacement))


class SealedHistory(History):
    """Its reruns are sealed or not, of a case or a suite, and from two versions of a driver."""

    def __init__(self, lab, seed):
        lab.trust_to_seal()
        super().__init__(lab, seed)

    def rerun(self):
        pick, is_sealed = self.random.choice, self.random.random() < 0.5
        attestor, subject = pick(self.attestors), pick(pick([self.claims, list(self.owners)]))
        terms = {"software": {"driver": pick(["570.1", "570.1", "580.1"])}}
        terms |= {"protocol": SEALED} if is_sealed else {}

        def samples():
            replays = [pick([45_000, 95_000, 130_000])] if is_sealed else ()
            return timed(pick([50_000, 98_000, 103_000, 190_000]), sealed=replays)

        is_suite = self.random.random() < 0.3
        workload = self.problem.suite if is_suite else pick(self.problem.cases)
        if (lease := attestor.lease_work(subject, workload.digest, self.problem)) is None:
            return  # Its kernel was retracted.
        if is_suite:
            cases = samples(), samples()
            (score,) = cases[1].get("sealed", cases[1])["timeNs"]
            found = [score, *cases]
        else:
            found = ["incorrect_numerical" if self.random.random() < 0.05 else samples()]
        runs = zip((each.digest for each in (workload, *self.problem.cases)), found, strict=False)
        self.owners |= dict.fromkeys(attestor.report(lease, *runs, **terms), OPERATOR)

    def withdraw(self):
        super().withdraw()
        self.lab.trust_to_seal()


class SpeedupHistory(SealedHistory):
    """It also claims `speedups`, and times their baselines sealed or not."""

    def __init__(self, lab, seed):
        super().__init__(lab, seed)
        self.speedups = []
        for kernel, baseline in REVISIONS[::2], REVISIONS[:0:-1]:
            for ratio in (1.05, 1.4):
                made = submission.speedup_claim(
                    kernel, CASE, ratio, Baseline(baseline.digest), examples.H100
                )
                lab.add(*made, by=(owner := self.owners[kernel.digest]))
                self.speedups.append(made[0].digest)
                self.owners[made[0].digest] = owner

    def rerun(self):
        if self.random.random() < 0.4:
            return super().rerun()
        pick, is_sealed = self.random.choice, self.random.random() < 0.35
        attestor, ns = pick(self.attestors), pick([100_000, 100_000, 130_000])
        if (lease := attestor.lease(pick(self.speedups))) is None:
            return None
        rounds = ratios.speedup([ns] * 3, [pick([80_000, 105_000, 140_000])] * 3)
        terms = {"baseline": lease["entry"]["baseline"], "speedup": rounds}
        terms |= {"protocol": SEALED} if is_sealed else {}
        samples = timed(ns, sealed=[ns] if is_sealed else ())
        self.owners |= dict.fromkeys(attestor.report(lease, (CASE, samples), **terms), OPERATOR)
        return None
