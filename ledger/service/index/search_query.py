"""From what a reader types to the terms that `search_terms` gives records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from ledger.core.errors import Invalid
from ledger.formats import dtypes
from ledger.records.states import LEVELS, RUN_CLASSES
from ledger.service.index import spellings
from ledger.service.index.search_terms import KINDS
from ledger.service.index.spellings import facet, joined, words
from ledger.vocabulary.pages import shipped_vocabulary

MAX_TERMS = 16

FILTERS = (
    *("kind", "op", "gpu", "dtype", "level", "refuted", "class"),
    *("licence", "language", "source", "author", "project", "sort"),
)
# The values of those filters that have only a few.
CHOICES = {
    "kind": tuple(KINDS.values()),
    "level": (*LEVELS, "disputed", "refuted", "retracted", "superseded"),
    "class": RUN_CLASSES,
    "sort": ("newest", "time"),
}

_OTHER_NAMES = {"operation": "op", "problem": "op", "hardware": "gpu", "device": "gpu"}
_OTHER_NAMES |= {"license": "licence", "lang": "language"}
_OTHER_VALUES = {"revision": "implementation", "fastest": "time", "date": "newest"}
_NAMES = "|".join((*FILTERS, *_OTHER_NAMES))
_PART = re.compile(rf'(?:({_NAMES}):\s*("[^"]*"|\S+))|\S+', re.IGNORECASE)
# Digests, URLs and C++ names have colons too.
_LIKE_A_FILTER = re.compile(r"(?!sha256:)([a-z_]{2,40}):[^:/]", re.IGNORECASE)


@dataclass
class Query:
    """A record must have one of each group of `terms`.

    `unknown` names what looks like a filter, and `notices` each value that its filter lacks.
    """

    terms: list[list[str]] = field(default_factory=list)
    filters: list[tuple[str, str]] = field(default_factory=list)
    by_time: bool = False
    unknown: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def parse(text: str) -> Query:
    """Words match as prefixes. `gpu:h100` and the other filters match whole."""
    query, plain = Query(), []
    for part, name, value in parts(text):
        choice = _choice(name, value)
        if name in CHOICES and not choice:
            takes = ", ".join(CHOICES[name])
            query.notices.append(f"`{name}:` takes {takes}, and not {value!a:.60}.")
        if name == "sort":
            query.by_time = choice == "time"
        elif name:
            query.filters.append((name, choice or value))
        else:
            plain += words(part)
            query.unknown += [found[1]] if (found := _LIKE_A_FILTER.match(part)) else []
    if len(plain) + len(query.filters) > MAX_TERMS:
        raise Invalid(f"a search has at most {MAX_TERMS} words and filters")
    query.by_time |= "fastest" in plain
    needed = [word for word in plain if word not in spellings.FILLER and word != "fastest"]
    query.terms = [_filter_terms(name, value) for name, value in query.filters]
    query.terms += _word_terms(needed if needed or query.filters else plain)
    return query


def parts(text: str) -> Iterator[tuple[str, str, str]]:
    """Each piece of a query as it was typed, with its name and value if it is a filter."""
    for found in _PART.finditer(text):
        name = (found[1] or "").casefold()
        yield found[0], _OTHER_NAMES.get(name, name), (found[2] or "").strip('"')


def as_filter(name: str, value: str) -> str:
    """A filter as it is typed, or nothing if it has no value."""
    plain = " ".join(value.replace('"', " ").split())
    return plain and (f'{name}:"{plain}"' if " " in plain else f"{name}:{plain}")


def without_gpu(text: str) -> tuple[str, str | None]:
    """A query without the GPU that it names, by a filter or in its words, and that GPU."""
    rest, gpu = [], None
    for part, name, value in parts(text):
        if name == "gpu" or (not name and shipped_vocabulary().products({"product": part})):
            gpu = value or part
        elif name in ("", "op", "dtype"):
            rest.append(part)
    return " ".join(rest), gpu


def no_such_filter(name: str) -> str:
    close = get_close_matches(name.lower(), FILTERS, 1)
    advice = f"Did you mean `{close[0]}:`?" if close else f"The filters are {', '.join(FILTERS)}."
    return f"`{name}:` is not a filter. {advice}"


def _choice(name: str, typed: str) -> str | None:
    value = _OTHER_VALUES.get(joined(typed), joined(typed))
    return next((one for one in CHOICES.get(name, ()) if value in (joined(one), f"{one}s")), None)


def _filter_terms(name: str, value: str) -> list[str]:
    if name == "op":
        # Joined, a digest is longer than a word may be, so the value is also taken as typed.
        names = value, *spellings.operation_names(joined(value))
        return list(dict.fromkeys(facet(name, each) for each in names))
    if name == "gpu":
        products = shipped_vocabulary().products({"product": value})
        names = value, *(product.name for product in products)
        return list(dict.fromkeys(facet(name, spellings.chip(each)) for each in names))
    if name == "dtype":
        return [facet(name, dtypes.spelling(value))]
    return [facet(name, spellings.licence(value) if name == "licence" else value)]


def _word_terms(typed: Sequence[str]) -> Iterator[list[str]]:
    """A word is also satisfied by its join with a neighbour, so `prefix sum` finds `prefixsum`."""
    for n, word in enumerate(typed):
        spans = (typed[start : start + 2] for start in (n - 1, n) if start >= 0)
        joins = dict.fromkeys([word, *map("".join, spans)])
        others = [name for each in joins for name in spellings.operation_names(each)]
        # `double` and `long` are ordinary words too, so only a name with a width is a dtype here.
        if any(map(str.isdigit, word)):
            others.append(dtypes.spelling(word))
        others = [other for other in dict.fromkeys(others) if other and other != word]
        yield [f"{word}*" if len(word) > 2 else word, *others]
