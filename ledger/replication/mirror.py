"""A whole ledger, kept in step with a source: a mirror, or a ledger that lost its last entries."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ledger.core.errors import Invalid
from ledger.local import files
from ledger.records.trust import Trust
from ledger.replication.follow import Advance, CopiedLog, describe, follow
from ledger.replication.source import LogSource
from ledger.service.admin import creation, replay
from ledger.service.index import indexer
from ledger.service.instance import SETTINGS, Instance
from ledger.service.transaction import Transaction
from ledger.service.write import publish
from ledger.store.storage import Storage


class MirrorReport(CopiedLog):
    """`problems` and `evidence` are empty. They are here because a failure's reply has them."""

    ok: Literal[True]
    problems: list[str]
    evidence: list[str]


def mirror(
    folder: Path, source: LogSource, trust: Trust, advance: Advance = lambda _: None
) -> MirrorReport:
    """Make or update a mirror. If the source fails a check, the mirror stays as it was."""
    # A mirror shows the ledger's own levels, whichever attestors its operator believes.
    trust = replace(trust, attestors=None)
    if not (folder / SETTINGS).exists():
        return _create(folder, source, trust, advance)
    with closing(Instance.open(folder)) as instance:
        saved = instance.trust
        if not instance.is_mirror:
            raise Invalid(f"{folder} holds a ledger, not a mirror")
        if (saved.origin, saved.root_key, saved.log_key) != (
            trust.origin,
            trust.root_key,
            trust.log_key,
        ):
            raise Invalid(f"{folder} mirrors another ledger than the trust file's: {saved.origin}")
        result = _catch_up(instance, source, trust, advance)
        if trust != saved:
            instance.trust = trust
            instance.save_settings()
        return result


def recover(
    instance: Instance, source: LogSource, advance: Advance = lambda _: None
) -> MirrorReport:
    """Give a restored ledger the entries that it lacks. Nothing is signed."""
    instance.refuse_mirror()
    result = _catch_up(instance, source, replace(instance.trust, quorum=0), advance)
    with instance.write(upkeep=True) as tx:
        instance.rollback_guard.check(tx.log.size, tx.root_at)
        recovered = tx.log.scan(result["entries"] - result["newEntries"], result["entries"])
        for logged in recovered:
            if logged.entry.kind == "rerun":
                publish.finish_job(tx, logged.statement)
    instance.advance_guard()
    return result


def _create(folder: Path, source: LogSource, trust: Trust, advance: Advance) -> MirrorReport:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Invalid(f"{folder} is neither an empty folder nor a mirror")
    files.make_folder(folder, 0o700)
    try:
        with closing(Instance(folder, trust, Storage(), mirror=True)) as instance:
            instance.save_settings()  # First, so that a run that is killed can be repeated.
            instance.database.migrate()
            return _catch_up(instance, source, trust, advance)
    except BaseException:
        creation.abandon(folder)
        raise


def _catch_up(
    instance: Instance, source: LogSource, trust: Trust, advance: Advance
) -> MirrorReport:
    with instance.database.write() as connection:
        tx = Transaction(connection, instance.blobs, trust)
        before = tx.log.size()
        follow(tx, source, advance)
        for start in range(before, tx.log.size(), indexer.CHUNK):
            replay.reload(tx)
            indexer.update(tx, list(tx.log.scan(start, start + indexer.CHUNK)))
        log = describe(tx, tx.log.size() - before)
    tx.finish(instance.database)
    return {"ok": True, **log, "problems": [], "evidence": []}
