"""What one transaction has read and concluded is reused by the next, and changes no answer."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import pytest
from sqlalchemy import Engine, event

from ledger.core.errors import CouldNotCheck, NotFound
from ledger.policy.levels import Assessor
from ledger.protocol.requests import CorrectionRequest, ReportRequest
from ledger.records import submission
from ledger.records.batch import Batch, Record
from ledger.records.speedups import Baseline
from ledger.records.states import NOTE_TYPES
from ledger.service import memos
from ledger.service.admin import backups
from ledger.service.auth.callers import Caller
from ledger.service.embedded import EmbeddedBackend
from ledger.service.index import indexer
from ledger.service.instance import Instance
from ledger.service.read import cohort_ranks, show
from ledger.service.transaction import Transaction
from ledger.service.write.publish import publish
from ledger.store import log
from ledger.store.storage import Storage
from tests.support import examples
from tests.support.histories import REVISIONS, History, SealedHistory, SpeedupHistory
from tests.support.speedups import CASE

REVISION = examples.revision().digest


@contextmanager
def opened(lab):
    with closing(EmbeddedBackend(Instance.open(lab.path))) as backend:
        backend.instance.memos.are_kept = True
        yield backend


@pytest.fixture
def other(lab):
    """Another server on the same database."""
    with opened(lab) as backend:
        yield backend


@contextmanager
def queries():
    """Gives the statements that are sent to any database."""
    sent = []

    def note(connection, cursor, statement, *_):
        sent.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    yield sent
    event.remove(Engine, "before_cursor_execute", note)


def pages(backend, claim, revision=REVISION):
    return backend.run(claim), backend.implementation(revision), backend.jobs(None, None, 5)


@pytest.mark.parametrize(("kind", "seed"), [(History, 2), (History, 3), (SealedHistory, 1)])
def test_a_running_server_answers_as_a_new_one_after_every_step(lab, other, kind, seed):
    history = kind(lab, seed)
    for _ in range(15):
        history.advance(1)
        with opened(lab) as new:
            for claim, revision in zip(history.claims * 3, REVISIONS, strict=False):
                expected = pages(new, claim, revision.digest)
                assert pages(other, claim, revision.digest) == expected
                assert pages(lab.backend, claim, revision.digest) == expected


@pytest.mark.parametrize("seed", [0, 1])
def test_memos_of_any_age_agree_though_records_come_late_or_are_rolled_back(lab, other, seed):
    history, code = SpeedupHistory(lab, seed), b"# late\n"
    revision, environment = examples.revision(code, "late"), examples.environment(examples.L4)
    baseline = Baseline(revision.digest)
    first, *late = submission.speedup_claim(REVISIONS[0], CASE, 1.4, baseline, examples.H100)
    runs = [first, examples.run(implementationDigest=revision.digest)]
    runs.append(examples.run(environmentDigest=environment.digest))
    lab.add(*runs, allow_missing=True)
    batches = [Batch([Record(each)]) for each in (revision, environment, *late)]
    batches.append(Batch(blobs=[code]))
    history.random.shuffle(batches)

    def answers(tx):
        digests = [*history.owners, *(run.digest for run in runs), revision.digest]
        return [show.record(tx, digest) for digest in filter(tx.facts.record, digests)]

    for batch in batches:
        for step in (replace(batch, dry_run=True), None, batch, None):
            lab.backend.publish(step) if step else history.advance(1)
            with lab.instance.database.read() as connection:
                expected = answers(Transaction(connection, lab.instance.blobs, lab.instance.trust))
            with ExitStack() as held:  # Each that is held makes the next take another memo.
                for server in history.random.choices([lab.instance, other.instance], k=3):
                    assert answers(held.enter_context(server.read())) == expected


def test_pages_assess_nothing_again_after_a_write_about_another_kernel(lab, other, monkeypatch):
    claim, attestor, assessed = lab.claim(), lab.attestor(), []
    attestor.rerun(claim)
    pages(other, claim)
    lab.add(examples.revision(b"# another\n", "another"), blobs=[b"# another\n"])
    assess = Assessor._assess
    monkeypatch.setattr(Assessor, "_assess", lambda *given: assessed.append(1) or assess(*given))
    pages(other, claim)
    assert assessed == []


def test_a_delivery_and_pages_read_no_more_entries_as_reruns_grow(lab, monkeypatch):
    claim, attestor, parsed, costs = lab.claim(), lab.attestor(), [], []
    parse = log.EntryRow.parse
    monkeypatch.setattr(log.EntryRow, "parse", lambda row: parsed.append(row) or parse(row))
    for count in (22, 10):  # A page lists 20.
        for _ in range(count):
            attestor.rerun(claim)
        pages(lab.backend, claim)
        parsed.clear()
        with queries() as sent:
            attestor.rerun(claim)
            pages(lab.backend, claim)
        costs.append((len(sent), len(parsed)))
    (queries_then, _), (queries_now, entries_now) = costs
    assert (queries_now <= queries_then, entries_now <= 1) == (True, True), costs


def test_a_change_of_the_trust_file_is_seen(lab):
    claim, attestor = lab.claim(), lab.attestor()
    attestor.rerun(claim)
    assert lab.level(claim) == "verified"
    trust = lab.instance.trust
    lab.instance.trust = replace(trust, attestors={})
    assert lab.level(claim) == "reported"
    lab.instance.trust = trust


def test_a_note_that_is_taken_down_is_no_longer_served(lab, other):
    claim = lab.claim()
    note = lab.ledger.note(claim, type=NOTE_TYPES[0], body="Unwelcome words.")["note"]
    assert "Unwelcome" in str(other.show(claim))
    lab.backend.correct(CorrectionRequest("takedown", note, "A test."))
    assert "Unwelcome" not in str(other.show(claim))


def test_a_body_that_is_erased_later_than_its_takedown_is_forgotten(lab, other):
    claim, ann = lab.claim(), EmbeddedBackend(lab.instance, Caller("ann"))
    report = ann.file_for_holder(ReportRequest(claim, "Words."))["statement"]
    withdrawal = ann.correct(CorrectionRequest("hide", report, "Mine."))["statement"]
    lab.correct("takedown", withdrawal)
    before = other.show(claim)
    lab.backend.correct(CorrectionRequest("takedown", withdrawal, "A test."))
    with opened(lab) as new:
        assert before != other.show(claim) == new.show(claim)


def test_a_program_may_change_a_reply(lab):
    claim = lab.claim()
    with closing(EmbeddedBackend(Instance.open(lab.path))) as backend:
        backend.show(claim)["manifest"]["spec"]["status"] = "timeout"
        assert backend.show(claim)["status"] == "passed"


def test_a_blob_that_was_missing_is_seen_when_it_comes(lab, other):
    late = examples.revision(b"# late\n", "late")
    claim = lab.claim(revision=late)
    assert "source is not stored" in " ".join(other.show(claim)["evidence"]["reasons"])
    lab.add(blobs=[b"# late\n"])
    assert "source is not stored" not in " ".join(other.show(claim)["evidence"]["reasons"])


def test_a_writer_forgets_what_it_concluded_before_its_own_entries(lab):
    claim, attestor = lab.claim(), lab.attestor()
    lease = attestor.lease(claim)
    assert lab.level(claim) == "reported"
    attestor.desk.deliver(attestor.result(lease))
    assert lab.level(claim) == "verified"


def test_entries_that_were_rolled_back_are_forgotten_though_others_take_their_place(lab, other):
    lab.claim()
    undone, done = examples.revision(b"# a", "a"), examples.revision(b"# b", "b")
    with lab.instance.write(dry_run=True) as tx:
        publish(tx, Batch([Record(undone)]), "operator")
    other.publish(Batch([Record(done)]))
    with lab.instance.read() as tx:
        assert (tx.facts.record(undone.digest), tx.facts.record(done.digest)) == (None, done)


def test_a_reader_keeps_its_snapshot_while_the_same_server_writes(lab):
    claim, attestor = lab.claim(), lab.attestor()
    with lab.instance.read() as tx:
        attestor.rerun(claim)
        assert (lab.level(claim), tx.assessor.assess(claim).level) == ("verified", "reported")
    assert lab.level(claim) == "verified"


@pytest.mark.embedded
def test_a_restore_is_seen(lab, other, tmp_path):
    backups.backup(lab.instance, tmp_path / "backup", lambda _: None)
    claim = lab.claim()
    other.show(claim)
    with closing(Instance.open(tmp_path / "backup")) as saved:
        backups.restore(saved, lab.path, Storage(), lambda _: None)
    with other.instance.read() as tx, pytest.raises(NotFound):
        tx.assessor.assess(claim)


@pytest.mark.embedded
@pytest.mark.parametrize("mend", ["reindex", "restore"])
def test_what_a_damaged_index_said_is_forgotten_once_it_is_mended(lab, tmp_path, mend):
    claim = lab.claim()
    lab.attestor().rerun(claim)
    backups.backup(lab.instance, tmp_path / "backup", lambda _: None)
    with lab.instance.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM filings WHERE kind = 'rerun'")
    with opened(lab) as server, closing(Instance.open(tmp_path / "backup")) as saved:
        assert server.show(claim)["level"] == "reported"
        if mend == "restore":
            backups.restore(saved, lab.path, Storage(), lambda _: None)
        else:
            with lab.instance.write(upkeep=True) as tx:
                indexer.rebuild(tx, lambda _: None)
        assert server.show(claim)["level"] == "verified"


def test_ranks_from_a_damaged_index_are_forgotten_once_it_is_mended(lab, other, monkeypatch):
    monkeypatch.setattr(cohort_ranks, "_SMALL", 0)
    times = ({"mean": ns, "confidence95": [ns - 1, ns + 1]} for ns in (50_000, 100_000))
    _, slower = (lab.claim(latency=each) for each in times)
    with lab.instance.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM runs WHERE value < 60000")
    assert other.show(slower)["rank"] == 1
    with lab.instance.write(upkeep=True) as tx:
        indexer.rebuild(tx, lambda _: None)
    assert other.show(slower)["rank"] == 2


def test_a_new_entry_that_is_damaged_stops_only_the_requests_that_need_it(lab, other):
    claim = lab.claim()
    other.show(claim)
    damaged, lab.damaged = lab.claim(revision=REVISIONS[2]), True
    with lab.instance.database.write() as connection:
        last = "position = (SELECT max(position) FROM entries)"
        connection.exec_driver_sql(f"UPDATE entries SET body = NULL WHERE {last}")
    assert other.show(claim)["level"] == "reported"
    with pytest.raises(CouldNotCheck, match="damaged"):
        other.show(damaged)


@pytest.mark.parametrize(("module", "limit"), [(memos, "MAX_BYTES"), (log, "MAX_BEHIND")])
def test_nothing_is_kept_beyond_a_limit(lab, other, monkeypatch, module, limit):
    claim = lab.claim()
    monkeypatch.setattr(module, limit, 0)
    with other.instance.read() as tx:
        first = tx.assessor.assess(claim)
    lab.add(blobs=[b"Of no record."])
    with other.instance.read() as tx:
        assert tx.assessor.assess(claim) is not first


def test_each_copy_of_a_kernel_is_counted_with_the_reruns_that_it_holds(lab):
    def size_after_assessing(revision):
        with lab.instance.read() as tx:
            tx.assessor.assess(revision.digest)
            return tx.assessor.size_bytes

    attestor, (original, copy, _) = lab.attestor(), REVISIONS
    lab.add(original, copy, blobs=[examples.CODE])
    for _ in range(20):
        attestor.rerun(original.digest)
    without = size_after_assessing(original)
    assert size_after_assessing(copy) - without > 20 * 125  # As tracemalloc measures a rerun.
    attestor.rerun(original.digest)
    with lab.instance.read() as tx:
        assert tx.assessor.size_bytes < without
