"""From a verdict to a signed statement. The harness digest covers all that this imports.

So it spells out the few manifests that it signs, and leaves their validation to `results.py`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from attestor.daemon.protocols import identity, protocol, timing_of
from attestor.devices.device import Device
from attestor.harness.verdict import CaseVerdict, Verdict
from attestor.problems.problem import Problem
from ledger.core import intoto
from ledger.core.canonical import Json, canonical, digest_of, sha256
from ledger.core.dsse import Envelope
from ledger.core.keys import PrivateKey
from ledger.records import ratios, samples

if TYPE_CHECKING:
    from ledger.protocol.replies.jobs import Lease

MAX_DETAIL_CHARS = 2_000
_NEEDS_POLICY_2 = "correct, but too short to measure under policy 1: run `kledger upgrade`"


class SignedRerun(NamedTuple):
    """A statement and all that it names by digest. The manifests lack their unsigned metadata."""

    envelope: Envelope
    environment: Json
    run: Json
    case_runs: list[Json]
    blobs: list[bytes]


class _Run(NamedTuple):
    """A run, with the samples and the detail that its statement gives."""

    manifest: Json
    raw: Json | None
    detail: str

    @property
    def measured(self) -> Json:
        return {"measured": samples.measured(self.raw)} if self.raw else {}


@dataclass(frozen=True)
class Signer:
    """`origin` names the ledger, and `harness` is the harness digest."""

    key: PrivateKey
    origin: str
    device: Device
    harness: str

    def sign(
        self, lease: "Lease", verdict: Verdict, now: str, problem: Problem | None = None
    ) -> SignedRerun:
        """The verdict on a suite needs its problem."""
        spec = {"hardware": self.device.hardware, "software": verdict.software}
        environment = identity("ExecutionEnvironment", spec)
        shared: Json = {
            "implementationDigest": lease["entry"]["implementation"],
            "workloadDigest": lease["entry"]["workload"],
            "protocolDigest": digest_of(protocol(timing_of(verdict))),
            "environmentDigest": digest_of(environment),
            "observedAt": now,
        }
        if verdict.log:
            shared["evidence"] = {"logs": samples.blob_reference(sha256(verdict.log))}
        policy = lease.get("policy", 1)
        cases = _case_runs(shared, verdict, problem, policy) if problem else []
        if problem and (score := verdict.score_ns(problem)):
            shared["timing"] = {"primaryStatistic": "mean", "latencyNs": {"mean": score}}
        run = _run(shared, verdict, policy)
        fields, subject = self._predicate(lease, verdict, run, cases), digest_of(run.manifest)
        payload = intoto.payload(self.key.public, self.origin, now, subject, "rerun", fields)
        envelope = Envelope.sign(intoto.PAYLOAD_TYPE, canonical(payload), self.key)
        blobs = [canonical(each.raw) for each in (run, *cases) if each.raw]
        blobs += [verdict.log] if verdict.log else []
        return SignedRerun(envelope, environment, run.manifest, [c.manifest for c in cases], blobs)

    def _predicate(self, lease: "Lease", verdict: Verdict, run: _Run, cases: list[_Run]) -> Json:
        entry = lease["entry"]
        fields = {
            "lease": {"index": lease["index"], "entry": digest_of(entry)},
            "kernel": lease["kernel"],
            "problem": entry["problem"],
            "harness": self.harness,
            "device": self.device.identity,
            "isolation": verdict.isolation,
            "seed": verdict.seed,
            # A kernel writes this text, and must not be able to make its own verdict unsignable.
            "detail": run.detail[:MAX_DETAIL_CHARS].encode(errors="replace").decode(),
            "conditions": verdict.conditions,
            **run.measured,
        }
        fields |= {name: entry[name] for name in ("claim", "baseline") if name in entry}
        if cases:
            fields["cases"] = [{"run": digest_of(case.manifest), **case.measured} for case in cases]
        for block, rounds in zip([fields, *fields.get("cases", ())], verdict.rounds, strict=False):
            block["speedup"] = ratios.speedup(*rounds)
        if verdict.sm_clock_mhz and lease.get("policy", 1) > 1:
            fields["smClockMhz"] = verdict.sm_clock_mhz
        if verdict.libraries and lease.get("policy", 1) > 1:
            fields["libraries"] = verdict.libraries
        if verdict.unsealed and lease.get("seal"):
            fields["unsealed"] = verdict.unsealed
        return fields


def raw_samples(verdict: Verdict | CaseVerdict) -> Json | None:
    if (taken := verdict.samples) is None:
        return None
    raw = samples.document(taken.time_ns, taken.bound_ns, taken.empty_bound_ns, taken.call_ns)
    return samples.with_replays(raw, **vars(taken.sealed)) if taken.sealed else raw


def _case_runs(shared: Json, verdict: Verdict, problem: Problem, policy: int) -> list[_Run]:
    workloads = (digest_of(identity(case["kind"], case["spec"])) for case in problem.cases)
    return [
        _run(shared | {"workloadDigest": workload}, case, policy)
        for workload, case in zip(workloads, verdict.cases, strict=False)
    ]


def _run(shared: Json, verdict: Verdict | CaseVerdict, policy: int) -> _Run:
    spec, detail = shared | {"status": verdict.status}, verdict.detail
    if verdict.correctness:
        spec["correctness"] = verdict.correctness
    if raw := raw_samples(verdict):
        if raw := samples.for_policy(raw, policy):
            spec["timing"] = samples.timing(raw)
        else:
            spec["status"], detail = "incomplete_evidence", _NEEDS_POLICY_2
    return _Run(identity("BenchmarkRun", spec), raw, detail)
