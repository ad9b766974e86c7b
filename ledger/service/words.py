"""What a record can be found by, and what a search asks for.

Both sides are cut into terms here, so that the databases only ever see letters, digits and `_`.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import starmap

from ledger.core.errors import Invalid
from ledger.policy import hardware
from ledger.policy.facts import Facts
from ledger.records import manifest as m
from ledger.records.manifest import Manifest

MAX_TERMS = 16
MAX_TERM_CHARS = 64

FILTERS = ("kind", "op", "gpu", "dtype", "level", "licence", "source", "author")
KINDS = {
    m.PROJECT: "project",
    m.OPERATION: "operation",
    m.IMPLEMENTATION: "implementation",
    m.RUN: "run",
}

_ALSO_WORDS = ("op", "gpu", "dtype", "author")
_SYNONYMS = {"operation": "op", "hardware": "gpu", "license": "licence"}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORD = re.compile(r"[^\W_]+")


class Describer:
    """Gives records their terms. A run is also found by its revision and its operation."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._lent: dict[str, set[str]] = {}

    def terms(self, record: Manifest, level: str | None) -> set[str]:
        source = self._facts.entry(record.digest).entry.get("source")
        terms = _terms(record, [("kind", KINDS[record.kind]), ("level", level), ("source", source)])
        if record.kind == m.RUN:
            revision = self._facts.record(record.spec["implementationDigest"], m.IMPLEMENTATION)
            environment = self._facts.record(record.spec["environmentDigest"], m.ENVIRONMENT)
        else:
            revision, environment = record if record.kind == m.IMPLEMENTATION else None, None
        products = revision.spec["support"].get("productsTested", []) if revision else []
        for product in [environment.spec["hardware"]["product"]] if environment else products:
            terms |= _facet_terms("gpu", hardware.named(product).chip)
        if revision or record.kind == m.OPERATION:
            terms |= self._lent_by(revision or record)
        return terms

    def _lent_by(self, held: Manifest) -> set[str]:
        """The terms that an operation or a revision shares with what belongs to it."""
        if held.digest not in self._lent:
            if held.kind == m.OPERATION:
                terms = _terms(held, _operation_facets(self._facts, held))
            else:
                operation = self._facts.record(held.operation, m.OPERATION)
                terms = _terms(held, _revision_facets(held))
                terms |= self._lent_by(operation) if operation else set()
            self._lent[held.digest] = terms
        return self._lent[held.digest]


def of_query(query: str) -> list[str]:
    """Words match as prefixes. `gpu:h100` and the other filters match whole."""
    terms = []
    for part in query.split():
        name, _, value = part.partition(":")
        name = _SYNONYMS.get(name.lower(), name.lower())
        if value and name in FILTERS:
            terms.append(_facet(name, hardware.named(value).chip if name == "gpu" else value))
        else:
            terms += [word + "*" if len(word) > 2 else word for word in _words(part)]
    if len(terms) > MAX_TERMS:
        raise Invalid(f"a search has at most {MAX_TERMS} words and filters")
    return terms


def slugs(facts: Facts, record: Manifest) -> list[str]:
    """The names that people use for a record: its source's slugs, then its own name."""
    aliases = facts.entry(record.digest).entry.get("aliases", ())
    return [*(alias for alias in aliases if not _UUID.fullmatch(alias)), record.name]


def _terms(record: Manifest, facets: Iterable[tuple[str, str | None]]) -> set[str]:
    named = _words(f"{record.name} {record.metadata.get('title', '')}")
    return set(named).union(*starmap(_facet_terms, facets))


@lru_cache(maxsize=4096)
def _facet_terms(name: str, value: str | None) -> frozenset[str]:
    if not value:
        return frozenset()
    return frozenset([_facet(name, value), *(_words(value) if name in _ALSO_WORDS else ())])


def _operation_facets(facts: Facts, operation: Manifest) -> list[tuple[str, str]]:
    names = [*slugs(facts, operation), operation.spec["family"]]
    dtypes = [(item.get("tensor") or item["scalar"])["dtype"] for item in operation.spec["inputs"]]
    return [("op", name) for name in names] + [("dtype", dtype) for dtype in dtypes]


def _revision_facets(revision: Manifest) -> list[tuple[str, str]]:
    # Only a concluded licence counts: unknown never becomes permissive.
    facets = [("licence", revision.spec["licensing"].get("concluded", "unknown"))]
    facets += [("dtype", dtype) for dtype in revision.spec["support"]["dtypes"]]
    authors = revision.metadata.get("authors", ())
    return facets + [("author", name) for author in authors for name in author.values()]


def _facet(name: str, value: str) -> str:
    # No word begins with `_`, so no title can pose as a level.
    return "_".join(["", name, *_words(value)])[: 4 * MAX_TERM_CHARS]


def _words(text: str) -> list[str]:
    plain = text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()
    return [word[:MAX_TERM_CHARS] for word in _WORD.findall(plain)]
