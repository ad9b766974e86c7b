"""A database or blob store that was changed behind the ledger's back."""

import pytest
from sqlmodel import select

import ledger
from ledger.core.canonical import sha256
from ledger.core.errors import CouldNotCheck
from ledger.local import keyfiles
from ledger.service.memos import Memos
from ledger.store import tables
from ledger.store.lookup import topic_key
from tests.support import examples
from tests.support.commands import kledger

WRONG_TILES = "UPDATE tiles SET hashes = (SELECT entry FROM entries WHERE position = 0)"


@pytest.fixture
def claim(lab):
    """A claim that was not reproduced."""
    made = lab.claim(50_000)
    lab.attestor().rerun(made)
    return made


def edit(lab, change):
    """Change the database behind the ledger's back, by SQL or by `replacing`."""
    lab.damaged = True
    lab.instance.memos = Memos(lab.instance.blobs)  # As after a restart.
    with lab.instance.database.write() as connection:
        if isinstance(change, str):
            assert connection.exec_driver_sql(change).rowcount
            return
        column, old, new = change
        for row in connection.execute(select(tables.log.entries)).mappings().all():
            if row[column] and old in row[column]:
                update = tables.log.entries.update().filter_by(position=row["position"])
                connection.execute(update.values({column: row[column].replace(old, new)}))


def replacing(column, old, new):
    return column, old.encode(), new.encode()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE runs SET level = 'verified', run_class = 'attested'",
        "DELETE FROM runs",
        "DELETE FROM names",
        "DELETE FROM links",
        "DELETE FROM words",
        "DELETE FROM terms",
        "DELETE FROM filings",
        WRONG_TILES,
    ],
)
def test_fsck_finds_a_damaged_index_and_reindex_gives_the_same_answers(lab, claim, damage):
    before = lab.ledger.show(claim), lab.ledger.proof(claim)
    edit(lab, damage)
    found = kledger("fsck", "--ledger", lab.path)
    assert (found.code, "kledger reindex" in found.out) == (1, True)
    assert kledger("reindex", "--ledger", lab.path).code == 0
    assert (lab.ledger.show(claim), lab.ledger.proof(claim), lab.fsck()) == (*before, [])


def test_a_level_written_into_the_database_is_not_shown(lab, claim):
    edit(lab, "UPDATE runs SET level = 'verified'")
    assert lab.level(claim) == "reported"


def test_an_edited_claim_is_not_shown(lab, claim):
    with lab.instance.read() as tx:
        old = tx.facts.need(claim).body
    edit(lab, replacing("body", '"mean":50000', '"mean":99999'))
    with pytest.raises(CouldNotCheck, match="damaged in the database"):
        lab.level(claim)
    edit(lab, replacing("entry", sha256(old), sha256(old.replace(b":50000", b":99999"))))
    for read in (lab.level, lab.backend.record):
        with pytest.raises(CouldNotCheck, match="stored manifest"):
            read(claim)


def test_a_misfiled_entry_is_not_used(lab, claim):
    edit(lab, f"UPDATE filings SET topic_key = {topic_key('root')} WHERE type = 'lease'")
    with pytest.raises(CouldNotCheck, match="misfiles"):
        lab.level(claim)


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (replacing("body", '"name":"twice"', '"name":"other"'), "not what the entry hashes"),
        (replacing("entry", '"publisher":"operator"', '"publisher":"other"'), "another root hash"),
        (replacing("entry", '"version":1', '"version": 1'), "canonical"),
        ("DELETE FROM entries WHERE position = 3", "entry 3 is missing"),
        ("DELETE FROM entries WHERE position = (SELECT max(position) FROM entries)", "are stored"),
        (
            "DELETE FROM checkpoints WHERE size = (SELECT max(size) FROM checkpoints)",
            "no checkpoint",
        ),
        (
            "UPDATE checkpoints SET note = 'x' || note",
            "is wrong",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_fsck_finds_a_damaged_log(lab, claim, damage, problem):
    edit(lab, damage)
    assert problem in lab.fsck()[0]


def test_reindex_does_not_bless_a_rewritten_log(lab, claim):
    edit(lab, replacing("entry", '"publisher":"operator"', '"publisher":"other"'))
    result = kledger("reindex", "--ledger", lab.path)
    assert (result.code, "no longer matches" in result.err) == (3, True)


@pytest.mark.parametrize(
    "damage",
    [
        WRONG_TILES,
        "DELETE FROM checkpoints",
        "DELETE FROM checkpoints WHERE size = (SELECT max(size) FROM checkpoints)",
    ],
)
def test_the_log_key_never_signs_on_from_a_changed_tree(lab, claim, damage):
    edit(lab, damage)
    size = lab.size()
    with pytest.raises(ledger.LedgerError):
        lab.add(examples.PROJECT)
    assert lab.size() == size


def test_another_log_key_signs_nothing(lab):
    path = keyfiles.in_ledger(lab.path, "log")
    path.unlink()
    keyfiles.create(path)
    with pytest.raises(CouldNotCheck, match="not this ledger's log key"):
        lab.add(examples.PROJECT)


def test_a_damaged_blob_is_never_served_and_adding_it_again_mends_it(lab, claim):
    digest = sha256(examples.CODE)
    lab.instance.blobs._write(f"{digest[7:9]}/{digest[7:]}", b"other")
    with pytest.raises(CouldNotCheck, match="damaged"):
        lab.ledger.blob(digest)
    assert digest in lab.fsck()[0]
    lab.ledger.add_source(examples.CODE)
    assert lab.ledger.blob(digest) == examples.CODE


@pytest.mark.embedded
def test_a_blob_that_cannot_be_stored_leaves_no_entry(lab):
    data = next(
        d
        for d in (b"%d" % n for n in range(99))
        if not (lab.path / "blobs" / sha256(d)[7:9]).exists()
    )
    (lab.path / "blobs" / sha256(data)[7:9]).write_text("in the way")
    size = lab.size()
    with pytest.raises(CouldNotCheck):
        lab.add(examples.PROJECT, blobs=[data])
    assert lab.size() == size


def test_a_ledger_of_a_later_release_could_not_be_opened(lab):
    edit(lab, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(CouldNotCheck, match="newer release"):
        ledger.connect(lab.path)


def test_an_emptied_database_is_not_taken_for_a_new_ledger(lab):
    edit(lab, "DROP TABLE alembic_version")
    with pytest.raises(CouldNotCheck, match="missing or empty"):
        ledger.connect(lab.path)
