"""The plain facts of a log: what is held, what is missing, and what has been corrected."""

from functools import cached_property

from ledger.core import strictjson
from ledger.core.canonical import Json
from ledger.core.errors import CouldNotCheck, Invalid, NotFound
from ledger.policy.authority import Authority
from ledger.policy.log import Log
from ledger.records import schema
from ledger.records.entry import ROOT_TOPIC, Logged, topic
from ledger.records.kernel import KernelDocument
from ledger.records.manifest import Manifest
from ledger.records.trust import Trust

MAX_DOCUMENT_BYTES = 1 << 20


def check_intact(digest: str, found: str) -> None:
    if found != digest:
        raise CouldNotCheck(f"the stored manifest of {digest} is damaged")


class Facts:
    """One prefix of one log, seen through one trust file. It remembers what it has worked out."""

    def __init__(self, log: Log, trust: Trust) -> None:
        self.log = log
        self.trust = trust
        self._manifests: dict[str, Manifest] = {}
        self._complete: set[str] = set()
        self._documents: dict[tuple[str, str], Json] = {}

    @cached_property
    def authority(self) -> Authority:
        return Authority(self.trust, self.log.filed(ROOT_TOPIC))

    def remember(self, record: Manifest) -> None:
        """Spare reading back a manifest that was logged just now."""
        self._manifests[record.digest] = record

    def record(self, digest: str, *kinds: str) -> Manifest | None:
        """A held record as the root has amended it, if it is of one of these kinds or of any."""
        held = self._manifests.get(digest) or self._read(digest)
        return held if held and (not kinds or held.kind in kinds) else None

    def _read(self, digest: str) -> Manifest | None:
        if (logged := self.log.find("record", digest)) is None:
            return None
        held = Manifest.stored(logged.body or b"")
        check_intact(digest, held.digest)
        if metadata := self.authority.metadata.get(digest):
            held = Manifest(held.value | {"metadata": metadata})
        self._manifests[digest] = held
        return held

    def need(self, digest: str, *kinds: str) -> Manifest:
        if (held := self.record(digest, *kinds)) is None:
            raise NotFound(f"the ledger holds no {' or '.join(kinds) or 'record'} {digest}")
        return held

    def entry(self, digest: str) -> Logged:
        """The entry of a record that must be held."""
        if (logged := self.log.find("record", digest)) is None:
            raise NotFound(f"the ledger holds no record {digest}")
        return logged

    def owner(self, logged: Logged, at: int | None = None) -> str:
        """Whose an entry is, now or at a position: its publisher's, until the root amends that."""
        for index, owner in reversed(self.authority.owners.get(logged.digest, ())):
            if at is None or index < at:
                return owner
        return str(logged.entry["publisher"])

    def missing(self, record: Manifest) -> list[str]:
        """The records that this one names, at any depth, and that are not held."""
        absent: list[str] = []
        if record.digest in self._complete:
            return absent
        for digest, kinds in record.references:
            held = self.record(digest, *kinds)
            absent += self.missing(held) if held else [digest]
        if not absent:
            self._complete.add(record.digest)
        return sorted(set(absent))

    def taken_down(self, digest: str) -> bool:
        return self.root_says("takedown", digest)

    def root_says(self, action: str, digest: str) -> bool:
        corrections = self.authority.corrections.get(digest, ())
        return any(logged.statement.predicate["action"] == action for logged in corrections)

    def holds_blob(self, digest: str) -> bool:
        return self.log.find("blob", digest) is not None and not self.taken_down(digest)

    def document(self, digest: str, kind: str) -> Json:
        """A small JSON blob of one of our schemas. Raises Invalid if no such thing is held."""
        logged = self.log.find("blob", digest)
        if logged is None or self.taken_down(digest):
            raise NotFound(f"the ledger holds no blob {digest}")
        if logged.entry["size"] > MAX_DOCUMENT_BYTES:
            raise Invalid(f"the blob {digest} is too large to be a document")
        if (digest, kind) not in self._documents:
            value = strictjson.loads(self.log.blob(digest))
            schema.validate(value, kind)
            self._documents[digest, kind] = value
        return self._documents[digest, kind]

    def kernel_digest(self, revision: Manifest) -> str | None:
        """The one kernel that a revision is: what is shown as its source, and what is rerun."""
        for attached in self.log.filed(topic("kernel", revision.digest)):
            if self.may_attach(attached, revision):
                return attached.digest
        if single := KernelDocument.of_single_file(revision):
            return single.digest
        tree: str | None = revision.spec["projectRevision"].get("treeDigest")
        return tree

    def may_attach(self, attached: Logged, revision: Manifest) -> bool:
        """Catalogues name one file of several, so whoever imported a revision may give the rest.

        Not once it has been leased, or code that never ran would be shown as verified. The right
        ends when the root names another owner, and does not pass to that one.
        """
        owned, single = self.entry(revision.digest), KernelDocument.of_single_file(revision)
        earlier = self.log.filed(topic("rerun", single.digest)) if single else ()
        return (
            "source" in owned.entry
            and attached.entry["publisher"] == owned.entry["publisher"]
            and attached.entry["publisher"] == self.owner(owned, attached.index)
            and "treeDigest" not in revision.spec["projectRevision"]
            and not any(
                lease.index < attached.index
                and lease.entry.get("implementation") == revision.digest
                for lease in earlier
            )
        )

    def kernel(self, revision: Manifest) -> KernelDocument | None:
        """The revision's kernel, if its list of files is known."""
        return self._kernel(revision, self.kernel_digest(revision))

    def _kernel(self, revision: Manifest, digest: str | None) -> KernelDocument | None:
        single = KernelDocument.of_single_file(revision)
        if digest is None or (single and single.digest == digest):
            return single
        try:
            kernel = KernelDocument.parse(self.document(digest, "kernel"))
        except Invalid:
            return None  # Other catalogues fill `treeDigest` with hashes of other things.
        return kernel if kernel.digest == digest and kernel.includes_source_of(revision) else None

    def kernel_digests(self, revision: Manifest) -> list[str]:
        """The kernels whose reruns bear on a revision: its own, and the same code relabelled."""
        own = self.kernel_digest(revision)
        kernel = self._kernel(revision, own)
        plain = kernel.plain.digest if kernel else None
        return [digest for digest in dict.fromkeys((own, plain)) if digest]

    def source(self, revision: Manifest) -> KernelDocument | None:
        """The revision's kernel, if all its files are held."""
        kernel = self.kernel(revision)
        return kernel if kernel and all(map(self.holds_blob, kernel.files.values())) else None

    def spans_operations(self, run: Manifest) -> bool:
        """Whether a run's revision and workload are of different operations, with no excuse.

        Other sources' catalogues hold such runs, and citations of them must resolve.
        """
        if "sourceNative" in run.spec or "source" in self.entry(run.digest).entry:
            return False
        named = [self.record(ref.digest, *ref.kinds) for ref in run.references[:2]]
        return len({record.operation for record in named if record}) > 1
