"""The tables, and the queries on them."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

import ledger
from ledger.core.canonical import sha256
from ledger.core.errors import Invalid, NotFound
from ledger.local import keyfiles
from ledger.service.admin import creation
from ledger.store import database
from ledger.store.lookup import digest_key
from tests.support import examples


def test_the_migrations_make_the_tables_that_the_code_describes(lab):
    assert lab.instance.database.revision() == database.REVISION
    with lab.instance.database.read() as connection:
        options = {
            "include_name": lambda name, *_: "words_fts" not in (name or ""),
            "compare_type": False,
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, SQLModel.metadata) == []


@pytest.mark.embedded
def test_commits_are_synced(lab):
    with lab.instance.database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_opening_never_creates_and_creating_never_overwrites(lab, tmp_path):
    with pytest.raises(NotFound, match="kledger init"):
        ledger.connect(tmp_path / "absent")
    assert not (tmp_path / "absent").exists()
    with pytest.raises(Invalid, match="already a ledger"):
        creation.create(lab.path)
    with pytest.raises(Invalid, match="not an empty folder"):
        creation.create(tmp_path)
    with pytest.raises(Invalid, match="already there"):
        keyfiles.create(keyfiles.in_ledger(lab.path, "root"))


def test_other_users_cannot_enter_a_new_ledgers_folder(tmp_path):
    creation.create(tmp_path / "new").close()
    assert (tmp_path / "new").stat().st_mode & 0o077 == 0


def test_digests_that_share_an_index_key_are_told_apart(lab):
    revision = examples.revision()
    twin = revision.digest[:-8] + "0" * 8
    assert digest_key(twin) == digest_key(revision.digest)
    claim, stray = lab.claim(), examples.run(implementationDigest=twin)
    lab.add(stray, allow_missing=True)
    assert lab.backend.stored_kinds([twin]) == {}
    assert lab.ledger.show(stray.digest)["missing"] == [twin]
    assert [run["run"] for run in lab.ledger.show(revision.digest)["runs"]] == [claim]
    for ask in (lab.backend.record, lab.backend.resolve):
        with pytest.raises(NotFound):
            ask(twin)


@pytest.mark.parametrize("count", [2, 30])
def test_a_prefix_finds_all_its_words_whether_few_or_many(lab, count):
    revisions = [examples.revision(b"%d" % n, f"tiled{n}") for n in range(count)]
    lab.add(*revisions, examples.revision(name="tiler"))
    found = lab.backend.search("tiled", None, 100)["results"]
    assert {line["digest"] for line in found} == {revision.digest for revision in revisions}


def test_a_list_may_be_longer_than_a_statement_can_take(lab):
    lab.add(examples.PROJECT)
    digests = [*(sha256(b"%d" % n) for n in range(66_000)), examples.PROJECT.digest]
    with lab.instance.read() as tx:
        tx.log.preload(digests)
        assert tx.facts.need(digests[-1]) == examples.PROJECT
        assert tx.index.stored_kinds(digests) == {digests[-1]: examples.PROJECT.kind}
        assert tx.index.linked_to(digests) == set()
