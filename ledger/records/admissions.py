"""Problems and harnesses as `kledger-attestor describe` offers them to the root."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

from ledger.core import b64
from ledger.core.canonical import Json, digest_of
from ledger.records import manifest
from ledger.records.batch import Record
from ledger.records.kernel import file_list
from ledger.records.manifest import Manifest
from ledger.records.predicates import HarnessAdmission, ProblemAdmission
from ledger.records.states import Clock, Dialect, Score


class PathNote(TypedDict):
    """Why something under a path was skipped, or what to know about it."""

    path: str
    reason: str


@dataclass(frozen=True)
class ProblemOffer:
    name: str
    operation: Manifest
    suite: Manifest | None
    cases: Sequence[Manifest]
    ranked_case: int
    files: Mapping[str, bytes]
    dialect: Dialect | None = None
    score: Score = "ranked_case"
    path: str = ""
    warnings: Sequence[str] = ()

    @classmethod
    def parse(cls, value: Json) -> "ProblemOffer":
        return cls(
            value["name"],
            manifest.parse(value["operation"]),
            manifest.parse(value["suite"]) if value["suite"] else None,
            [manifest.parse(case) for case in value["cases"]],
            value["rankedCase"],
            _files(value),
            value.get("dialect"),
            value.get("score", "ranked_case"),
            value.get("path", ""),
            value.get("warnings", ()),
        )

    def note(self, reason: str) -> PathNote:
        return {"path": self.path, "reason": reason}

    @property
    def records(self) -> list[Record]:
        workloads = [*self.cases, *([self.suite] if self.suite else [])]
        return [Record(self.operation, aliases=(self.name,)), *map(Record, workloads)]

    @cached_property
    def digest(self) -> str:
        return digest_of(file_list(self.files))

    @property
    def admission(self) -> ProblemAdmission:
        return ProblemAdmission(
            self.name.lower(),
            self.operation.digest,
            [case.digest for case in self.cases],
            self.ranked_case,
            self.suite.digest if self.suite else None,
            self.dialect,
            self.score,
        )

    def admission_under(self, policy: int) -> ProblemAdmission:
        """Policy 1 has no dialects, and knows a suite only by its ranked case."""
        terms = self.admission
        if policy > 1:
            return terms
        suite = terms.suite if terms.score == "ranked_case" else None
        return ProblemAdmission(terms.name, terms.operation, terms.cases, terms.ranked_case, suite)


@dataclass(frozen=True)
class HarnessOffer:
    protocol: Manifest
    files: Mapping[str, bytes]
    dialects: Sequence[Dialect] = ("shipped",)
    clocks: Sequence[Clock] = ("queued",)
    warm_protocol: Manifest | None = None
    sealed_protocol: Manifest | None = None

    @classmethod
    def parse(cls, value: Json) -> "HarnessOffer":
        named = map(value.get, ("warmProtocol", "sealedProtocol"))
        others = (manifest.parse(each) if each else None for each in named)
        trusted = value["dialects"], value["clocks"]
        return cls(manifest.parse(value["protocol"]), _files(value), *trusted, *others)

    @property
    def digest(self) -> str:
        return digest_of(file_list(self.files))

    @property
    def records(self) -> list[Record]:
        protocols = self.protocol, self.warm_protocol, self.sealed_protocol
        return [Record(protocol) for protocol in protocols if protocol]

    @property
    def admission(self) -> HarnessAdmission:
        trusted = list(self.dialects), list(self.clocks)
        others = (p.digest if p else None for p in (self.warm_protocol, self.sealed_protocol))
        return HarnessAdmission(self.protocol.digest, *trusted, *others)

    def admission_under(self, policy: int) -> HarnessAdmission:
        """Policy 1 knows only a harness's protocol."""
        return self.admission if policy > 1 else HarnessAdmission(self.protocol.digest)


def _files(value: Json) -> dict[str, bytes]:
    return {path: b64.decode(text) for path, text in value["files"].items()}
