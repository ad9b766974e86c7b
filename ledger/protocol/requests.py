"""The bodies of requests. `schemas/requests.json` is the authority for their limits."""

from typing import Any, ClassVar, Self

import msgspec

from ledger.core.canonical import Json
from ledger.records import predicates, schema
from ledger.records.hardware import Hardware
from ledger.records.states import Action, CaseChoice, Isolation, Level, NoteType


class RequestBody(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    schema_file: ClassVar[str] = "requests"
    definition: ClassVar[str]

    @classmethod
    def parse(cls, value: Any) -> Self:
        schema.validate(value, f"{cls.schema_file}#/$defs/{cls.definition}")
        return msgspec.convert(value, cls, strict=False)  # The schema takes 1.0 for an integer.

    def to_json(self) -> Json:
        fields: Json = msgspec.to_builtins(self)
        return fields


class StoredRequest(RequestBody, frozen=True):
    """Asks which of these records are stored."""

    definition = "held"
    digests: list[str]


class CompareRequest(RequestBody, frozen=True):
    definition = "compare"
    runs: list[str]


class ResolveOperation(msgspec.Struct, frozen=True):
    family: str = ""
    name: str = ""
    axes: dict[str, float] = {}


class ResolveEnvironment(msgspec.Struct, frozen=True, rename="camel"):
    hardware_product: str = ""
    dtype: str = ""


class ResolvePolicy(msgspec.Struct, frozen=True, rename="camel"):
    minimum_trust: Level = "reported"
    source_required: bool = False
    installable_required: bool = False
    license: str = ""


class ResolveRequest(RequestBody, frozen=True):
    """Asks for the best kernels for some work, in words, in fields or in both."""

    definition = "resolve"
    query: str = ""
    operation: ResolveOperation = msgspec.field(default_factory=ResolveOperation)
    environment: ResolveEnvironment = ResolveEnvironment()
    policy: ResolvePolicy = ResolvePolicy()


class ResolveBatch(RequestBody, frozen=True):
    definition = "resolves"
    requests: list[ResolveRequest]


class RerunRequest(RequestBody, frozen=True):
    """`on` names a product. Unless `claimless`, a revision's only claim is what is checked."""

    definition = "rerun"
    ref: str
    case: CaseChoice | None = None
    on: str | None = None
    claimless: bool = False
    baseline: str | None = None


class UnverifiedRequest(RequestBody, frozen=True):
    """Asks for reruns of the unverified claims that were logged after the run `after`."""

    definition = "unverified"
    after: str = ""


class TopRequest(RequestBody, frozen=True):
    """Asks for reruns of the `top` claims of these boards, or of all, on one GPU or on each."""

    definition = "top"
    top: int
    boards: list[str] = []
    gpu: str | None = None
    dry_run: bool = False


class CorrectionRequest(RequestBody, frozen=True):
    definition = "correction"
    action: Action
    ref: str
    reason: str
    replacement: str | None = None


class NoteRequest(RequestBody, frozen=True):
    """A note from a token's holder who has no key."""

    definition = "note"
    ref: str
    type: NoteType
    body: str
    evidence_url: str | None = None
    observed_ns: int | None = None

    def predicate(self) -> predicates.Note:
        return predicates.Note(
            self.type, self.body, evidence_url=self.evidence_url, observed_ns=self.observed_ns
        )


class ReportRequest(RequestBody, frozen=True):
    """A report from a token's holder who has no key."""

    definition = "report"
    ref: str
    body: str
    evidence_url: str | None = None

    def predicate(self) -> predicates.Report:
        return predicates.Report(self.body, evidence_url=self.evidence_url)


class LeaseOffer(RequestBody, frozen=True):
    """What an attestor can run jobs with. `hardware` is that block of an environment manifest."""

    definition = "lease"
    hardware: Hardware
    isolation: Isolation
    harness: str
