"""Statements that changed a record's standing, though they are not about the record itself."""

from collections.abc import Iterator, Sequence

from ledger.core.canonical import short
from ledger.policy.assessment import Assessment
from ledger.policy.facts import Facts
from ledger.policy.levels import Assessor
from ledger.policy.reruns import Rerun
from ledger.protocol.replies.history import Change, CorrectionView
from ledger.records.entry import ROOT_TOPIC, AnyLogged
from ledger.records.manifest import IMPLEMENTATION, RUN, Manifest
from ledger.records.predicates import Correction, Revocation, Withdrawal
from ledger.records.states import Action
from ledger.service.read import history

MAX_CHANGES = 20


def of(assessor: Assessor, found: Assessment) -> list[Change]:
    """The latest, in log order."""
    return list(assessor.once(_latest, found.record.digest))


def _latest(assessor: Assessor, digest: str) -> list[Change]:
    facts, found = assessor.facts, assessor.assess(digest)
    record = found.record
    revision = facts.record(
        record.revision if record.kind == RUN else record.digest, IMPLEMENTATION
    )
    past = assessor.history(revision)
    changes = [
        *_set_aside(assessor, record, past.set_aside),
        *_lifted(facts, [rerun for rerun in past.reruns if assessor.is_against(rerun, record)]),
        *_taken_down(facts, record, revision),
    ]
    if revision and record.kind == RUN and found.lifecycle == "retracted":
        changes += _corrected(
            facts, revision.digest, "retract", "Retracted with its implementation"
        )
    return sorted(changes, key=lambda change: change["index"])[-MAX_CHANGES:]


def bears_on(assessor: Assessor, rerun: Rerun, record: Manifest) -> bool:
    """Whether a rerun of a record's kernel says anything of that record."""
    if record.digest in (rerun.run.revision, rerun.result.claim, rerun.run.digest):
        return True
    if record.kind != RUN:
        return assessor.lineage(record.digest).is_asked_of(record.operation, rerun)
    return assessor.is_against(rerun, record)


def _set_aside(assessor: Assessor, record: Manifest, reruns: Sequence[Rerun]) -> Iterator[Change]:
    jobs = {rerun.logged.index for rerun in reruns if bears_on(assessor, rerun, record)}
    reruns = [rerun for rerun in reruns if rerun.logged.index in jobs]
    for logged in assessor.facts.log.by_topic(ROOT_TOPIC) if reruns else ():
        said = logged.statement.predicate
        if not isinstance(said, Revocation | Withdrawal | Correction):
            continue
        ended = {r.logged.index: (r, why) for r in reruns if (why := _ends(logged, r))}
        if ended:
            first, why = next(iter(ended.values()))
            which = f"Rerun {short(first.logged.statement.subject)} no longer counts"
            what = which if len(ended) == 1 else f"{len(ended):,} reruns no longer count"
            yield {
                "what": f"{what}, because the root {why}",
                "reason": said.reason,
                "statement": logged.digest,
                "index": logged.index,
                "at": logged.entry.at,
            }


def _ends(logged: AnyLogged, rerun: Rerun) -> str | None:
    """What a statement of the root did, if that stopped a rerun from counting."""
    subject = logged.statement.subject
    match logged.statement.predicate:
        case Revocation(key=key, void_from=int(start)) if key == str(rerun.grant.key):
            is_void = rerun.logged.index >= start
            return f"revoked a key of {rerun.grant.operator} as compromised" if is_void else None
        case Withdrawal(void=True) if subject in (rerun.result.problem, rerun.result.harness):
            return f"made the {'problem' if subject == rerun.result.problem else 'harness'} void"
        case Correction(action="retract") if subject == rerun.run.digest:
            return "retracted it"
    return None


def _lifted(facts: Facts, wrong: Sequence[Rerun]) -> Iterator[Change]:
    for digest in {each for r in wrong for each in (r.run.digest, r.logged.statement.subject)}:
        what = f"The root lifted the dispute that rerun {short(digest)} began"
        yield from _corrected(facts, digest, "lift", what)


def _taken_down(facts: Facts, record: Manifest, revision: Manifest | None) -> Iterator[Change]:
    parts = dict.fromkeys(record.named_blobs, "A file that it names")
    parts |= dict.fromkeys(record.named_samples if record.kind == RUN else (), "Its samples file")
    if revision:
        kernel = facts.kernel(revision)
        code = [facts.kernel_digest(revision), *(kernel.files.values() if kernel else ())]
        parts |= dict.fromkeys(filter(None, code), "A file of its source")
    if credit := facts.entry(record.digest).entry.provenance:
        parts[credit] = "The document that credits its source"
    for digest in filter(facts.taken_down, parts):
        what = f"{parts[digest]}, {short(digest)}, was taken down"
        yield from _corrected(facts, digest, "takedown", what)


def _corrected(facts: Facts, digest: str, action: Action, what: str) -> list[Change]:
    said = history.corrections_of(facts, digest)
    return [as_change(what, each) for each in said if each["action"] == action]


def as_change(what: str, said: CorrectionView) -> Change:
    where = said["statement"], said["index"], said["at"]
    return Change(what=what, reason=said["reason"], statement=where[0], index=where[1], at=where[2])
