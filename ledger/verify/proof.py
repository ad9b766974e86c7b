"""The proof file: the entries behind one record's level, each with its inclusion proof."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ledger.core import b64
from ledger.core.canonical import Json
from ledger.policy import permission
from ledger.policy.assessment import Assessment
from ledger.policy.facts import Facts
from ledger.policy.levels import Assessor
from ledger.policy.log import Log, Recorder
from ledger.records.entry import ROOT_TOPIC, AnyLogged, E, Logged, topic
from ledger.records.manifest import ENVIRONMENT, IMPLEMENTATION
from ledger.records.trust import Trust
from ledger.verify import packing
from ledger.verify.result import outcomes

MAX_RERUNS_WITH_SAMPLES = 10


class OneRun:
    """A log in which a revision has one run at most.

    Anyone can add runs to a revision, and only the best bears on its level.
    """

    def __init__(self, log: Log, revision: str, run: str | None) -> None:
        self._log, self._topic, self._run = log, topic("run", revision), run

    def find(self, entry_type: type[E], digest: str) -> Logged[E] | None:
        return self._log.find(entry_type, digest)

    def by_topic(self, topic: str) -> Sequence[AnyLogged]:
        entries = self._log.by_topic(topic)
        return (
            [run for run in entries if run.digest == self._run] if topic == self._topic else entries
        )

    def blob(self, digest: str) -> bytes:
        return self._log.blob(digest)


class Traced(NamedTuple):
    """An assessment, all that was read for it, and the version of the policy that made it.

    Unless it was made `with_samples`, nothing shows that reruns' figures follow from theirs.
    """

    assessment: Assessment
    read: Recorder
    policy: int
    with_samples: bool


def best_run(assessor: Assessor, subject: str) -> str | None:
    """The run that gives a revision its level."""
    is_revision = assessor.facts.need(subject).kind == IMPLEMENTATION
    return _best(assessor.assess(subject)) if is_revision else None


def assemble(traced: Traced, checkpoint: str, prove: Callable[[int], list[bytes]]) -> Json:
    assessment, read, policy, with_samples = traced
    entries = [_item(read.entries[index], prove(index)) for index in sorted(read.entries)]
    return {
        "version": policy,
        "policy": policy,
        "subject": assessment.record.digest,
        "verdict": verdict(traced),
        "checkpoint": checkpoint,
        **({"entries": entries} if with_samples else _shortened(entries)),
        "blobs": {digest: b64.encode(data) for digest, data in sorted(read.blobs.items())},
    }


def trace(
    log: Log, trust: Trust, subject: str, run: str | None, with_samples: bool | None = None
) -> Traced:
    """Assess a record, and keep all that was read to do so or to permit what was read.

    By default, samples are read if the policy needs them or the reruns are few.
    """
    read = Recorder(OneRun(log, subject, run))
    read.by_topic(ROOT_TOPIC)
    facts = Facts(read, trust)
    assessment = Assessor(facts).assess(subject)
    if with_samples is None:
        reruns = sum(logged.entry.kind == "rerun" for logged in read.entries.values())
        with_samples = reruns <= MAX_RERUNS_WITH_SAMPLES or not facts.rules.reads_signed_figures
    if facts.rules.signed_vocabulary:
        _read_products(facts, list(read.entries.values()))
    checked: set[int] = set()
    while pending := sorted(read.entries.keys() - checked):
        for index in pending:
            check_permission(facts, read.entries[index], with_samples)
        checked.update(pending)
    return Traced(assessment, read, facts.authority.policy, with_samples)


def _read_products(facts: Facts, entries: Sequence[AnyLogged]) -> None:
    """A reader who believes fewer attestors gets other medians, and so compares other devices."""
    for logged in entries:
        if logged.entry.kind == ENVIRONMENT:
            hardware = facts.need(logged.digest).hardware
            facts.vocabulary().match(hardware, hardware)


def check_permission(facts: Facts, logged: AnyLogged, with_samples: bool) -> None:
    # The root's word needs no support, and what it corrected may be anywhere in the log.
    if logged.entry.topic != ROOT_TOPIC:
        permission.check(facts, logged, with_samples=with_samples)


def verdict(traced: Traced) -> Json:
    assessment, read, policy, _ = traced
    standing = {"disputed": bool(assessment.disputes), "refuted": assessment.refuted}
    return (standing if policy > 1 else {}) | {
        "level": assessment.level,
        "lifecycle": assessment.lifecycle,
        "bestRun": _best(assessment),
        "reruns": outcomes(assessment),
        "entries": sorted(read.entries),
    }


def _shortened(entries: list[Json]) -> Json:
    """A proof of few reruns is small, and is left for people to read."""
    return {"samplesLeftOut": True, "packedEntries": packing.pack(entries)}


def _best(assessment: Assessment) -> str | None:
    return assessment.best.record.digest if assessment.best else None


def _item(logged: AnyLogged, inclusion: list[bytes]) -> Json:
    body = {"body": json.loads(logged.body)} if logged.body else {}
    hashes = [b64.encode(node) for node in inclusion]
    return {"index": logged.index, "entry": logged.entry.to_json(), **body, "inclusion": hashes}
