"""A whole ledger, kept in step with a source: a mirror, or a ledger that lost its last entries."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ledger import files
from ledger.audit import report
from ledger.audit.follow import Advance, follow
from ledger.audit.source import Source
from ledger.core.canonical import Json
from ledger.core.errors import Invalid
from ledger.records.trust import Trust
from ledger.service import founding, indexer, replay
from ledger.service.instance import SETTINGS, Instance, Transaction
from ledger.store.storage import Storage


def mirror(folder: Path, source: Source, trust: Trust, advance: Advance = lambda _: None) -> Json:
    """Make or update a mirror. If the source is caught out, the mirror stays as it was."""
    # A mirror shows the ledger's own levels, whichever attestors its keeper believes.
    trust = replace(trust, attestors=None)
    if not (folder / SETTINGS).exists():
        return _begin(folder, source, trust, advance)
    with closing(Instance.open(folder)) as instance:
        held = instance.trust
        if not instance.is_mirror:
            raise Invalid(f"{folder} holds a ledger, not a mirror")
        if (held.origin, held.root_key, held.log_key) != (
            trust.origin,
            trust.root_key,
            trust.log_key,
        ):
            raise Invalid(f"{folder} mirrors another ledger than the trust file's: {held.origin}")
        result = _catch_up(instance, source, trust, advance)
        if trust != held:
            instance.trust = trust
            instance.save_settings()
        return result


def recover(instance: Instance, source: Source, advance: Advance = lambda _: None) -> Json:
    """Give a restored ledger the entries that it lacks. Nothing is signed."""
    instance.refuse_mirror()
    result = _catch_up(instance, source, replace(instance.trust, quorum=0), advance)
    with instance.read() as tx:
        instance.marks.check(tx.log.size(), tx.root_at)
    instance.remember()
    return result


def _begin(folder: Path, source: Source, trust: Trust, advance: Advance) -> Json:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Invalid(f"{folder} is neither an empty folder nor a mirror")
    files.make_folder(folder)
    try:
        with closing(Instance(folder, trust, Storage(), mirror=True)) as instance:
            instance.database.migrate()
            instance.save_settings()  # From here, a run that is killed can be repeated.
            return _catch_up(instance, source, trust, advance)
    except BaseException:
        founding.abandon(folder)
        raise


def _catch_up(instance: Instance, source: Source, trust: Trust, advance: Advance) -> Json:
    with instance.database.write() as connection:
        tx = Transaction(connection, instance.blobs, trust)
        before = tx.log.size()
        follow(tx, source, advance)
        for start in range(before, tx.log.size(), indexer.CHUNK):
            replay.afresh(tx)
            indexer.update(tx, list(tx.log.scan(start, start + indexer.CHUNK)))
        result = report.summary(tx, tx.log.size() - before)
    tx.finish(instance.database)
    return result
