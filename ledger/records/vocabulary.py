"""The vocabulary that the root signs: which names are which GPU, and what each protocol means.

It is stored as pages, so that a proof holds only the few that it read. A product is on the page of
each number in its model names, and a meaning on the page of its protocol.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations
from typing import Any, Literal

import msgspec

from ledger.core import strictjson
from ledger.core.canonical import canonical
from ledger.records import schema
from ledger.records.predicates import Fields
from ledger.records.states import Cache, Clock, Score, Statistic

_VENDOR_WORDS = {"nvidia", "tesla", "geforce", "amd", "instinct"}


class Product(Fields, frozen=True):
    """One model of GPU. An item that is `local` is the operator's, and no release replaces it."""

    name: str
    vendor: str
    architecture: str
    memory_gib: int
    models: tuple[str, ...]
    forms: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    local: bool = False

    def own_spellings(self) -> set[str]:
        """The names that mean this product even where others could answer to them."""
        return set(map(spelling, (self.name, *self.aliases)))

    def pages(self) -> set[str]:
        return {key for model in self.models for key in product_pages(model)}


class SourceName(Fields, frozen=True):
    """The product that one import source means by an ambiguous name."""

    source: str
    name: str
    product: str
    local: bool = False


class Meaning(Fields, frozen=True):
    """What a protocol's figure is, for the `problems` named or else for all.

    `figure` is one case's time, or how a suite's are combined. `stated_as` lists what its runs may
    call their statistic. `locked_clocks_mhz` gives each product's SM clock, if clocks are locked.
    `flush_hides_ns` is how much of our host's launch may pass while the protocol's flush runs.
    """

    protocol: str
    figure: Literal["case", "problem_score"] | Score
    clock: Clock = "queued"
    cache: Cache = "cold"
    statistic: Statistic = "mean"
    stated_as: tuple[str, ...] = ("mean", "unspecified")
    locked_clocks_mhz: dict[str, int] = msgspec.field(default_factory=dict)
    flush_hides_ns: int = 125_000  # On an H100, one board's flush hid 75 to 99 µs.
    problems: tuple[str, ...] = ()
    local: bool = False


class Page(Fields, frozen=True):
    """A page, or a file of additions to the vocabulary."""

    products: tuple[Product, ...] = ()
    source_names: tuple[SourceName, ...] = ()
    meanings: tuple[Meaning, ...] = ()

    @classmethod
    def parse(cls, value: Any) -> "Page":
        schema.validate_versioned(value, "vocabulary")
        return msgspec.convert(value, cls, strict=False)

    def encode(self) -> bytes:
        return canonical({"version": 1, **self.to_json()})


@lru_cache(maxsize=256)
def read_page(data: bytes) -> Page:
    return Page.parse(strictjson.loads(data))


def words(name: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", name.lower()) if word not in _VENDOR_WORDS]


@lru_cache(maxsize=1024)
def spelling(name: str) -> str:
    """A name without its case, spaces, punctuation or vendor."""
    return "".join(words(name))


@lru_cache(maxsize=1024)
def spellings(product: Product) -> frozenset[str]:
    """Its own names, and each model name with or without its form and memory, in any order."""
    return frozenset({*product.own_spellings(), *_combinations(product)})


def _combinations(product: Product) -> Iterator[str]:
    for model in product.models:
        for form in ("", *product.forms):
            for memory in ("", f"{product.memory_gib}gb"):
                yield from map("".join, permutations((spelling(model), spelling(form), memory)))


def product_pages(name: str) -> list[str]:
    """The keys of the pages on which a name may be found."""
    return [f"product/{number}" for number in dict.fromkeys(re.findall("[0-9]+", name))]


def protocol_page(protocol: str) -> str:
    return f"protocol/{protocol}"
