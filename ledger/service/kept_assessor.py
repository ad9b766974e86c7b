"""Keeping assessments until an entry is logged that they would have read.

This knows no rule of the policy. Each revision and its runs get an ordinary assessor, which is
discarded when the log would give another answer to any question that it has asked.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ledger.policy.assessment import Assessment
from ledger.policy.facts import Facts
from ledger.policy.levels import Assessor
from ledger.policy.lineage import Lineage
from ledger.policy.log import Log
from ledger.policy.reruns import History
from ledger.records.entry import AnyLogged, E, Logged
from ledger.records.manifest import RUN, Manifest

T = TypeVar("T")

# About what a question takes, and each entry of its answer, with their share of the conclusions.
_QUESTION_BYTES, _ENTRY_BYTES = 200, 100


class _Watched:
    """A log that notes each topic that it is asked for, and each digest that it lacks."""

    def __init__(self, log: Log, note: Callable[[str, int], None]) -> None:
        self._log, self._note = log, note

    def find(self, entry_type: type[E], digest: str) -> Logged[E] | None:
        if (logged := self._log.find(entry_type, digest)) is None:
            self._note(digest, 0)
        return logged

    def by_topic(self, topic: str) -> Sequence[AnyLogged]:
        entries = self._log.by_topic(topic)
        self._note(topic, len(entries))
        return entries

    def blob(self, digest: str) -> bytes:
        return self._log.blob(digest)


class KeptAssessor(Assessor):
    """For one root chain. Its assessments outlive a transaction, so nobody may change one."""

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self.size_bytes = 0
        self._assessors: dict[str, Assessor] = {}
        self._askers: dict[str, set[str]] = defaultdict(set)
        # By asker and topic. Any number of revisions may each hold one kernel's reruns.
        self._answer_bytes: dict[str, dict[str, int]] = defaultdict(dict)

    def forget(self, added: Iterable[AnyLogged]) -> None:
        for logged in added:
            for question in (logged.digest, logged.entry.topic or ""):
                for asker in self._askers.pop(question, ()):
                    self._assessors.pop(asker, None)
                    self.size_bytes -= sum(self._answer_bytes.pop(asker, {}).values())

    def assess(self, digest: str) -> Assessment:
        return self._of_record(digest).assess(digest)

    def once(self, derive: Callable[[Assessor, str], T], digest: str) -> T:
        return self._of_record(digest).once(derive, digest)

    def runs_of(self, revision: str) -> list[Assessment]:
        return self._of(revision).runs_of(revision)

    def history(self, revision: Manifest | None) -> History:
        return self._of(revision.digest).history(revision) if revision else History()

    def lineage(self, revision: str) -> Lineage:
        return self._of(revision).lineage(revision)

    def _of_record(self, digest: str) -> Assessor:
        record = self.facts.need(digest)
        return self._of(record.revision if record.kind == RUN else digest)

    def _of(self, digest: str) -> Assessor:
        def note(question: str, entries: int) -> None:
            if digest not in (askers := self._askers[question]):
                askers.add(digest)
                self.size_bytes += _QUESTION_BYTES
            if entries and question not in (answers := self._answer_bytes[digest]):
                answers[question] = entries * _ENTRY_BYTES
                self.size_bytes += answers[question]

        if digest not in self._assessors:
            self._assessors[digest] = Assessor(self.facts.through(_Watched(self.facts.log, note)))
        return self._assessors[digest]
