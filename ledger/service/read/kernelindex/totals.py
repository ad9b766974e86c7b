"""How many runs the ledger has of each GPU, source and family of operations."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from ledger.protocol.replies.kernelindex_routes import CoverageGrid, Gpu, Source
from ledger.records.quantities import timestamp
from ledger.service.read.cohort_ranks import cached
from ledger.service.transaction import Transaction
from ledger.store.catalogue import Total


def hardware(tx: Transaction) -> list[Gpu]:
    """One line for each chip. Its vendor and architecture are as one of its runs states them."""
    families = tx.catalogue.family_of_each()

    def line(chip: str, found: Sequence[Total]) -> Gpu:
        stated = tx.facts.need(tx.facts.need(found[0].example).environment).hardware
        return {
            "slug": gpu_slug(chip),
            "model": chip.upper(),
            "vendor": stated.get("vendor"),
            "architecture": stated.get("architecture"),
            "kernelRuns": sum(each.ranked for each in found),
            "servingRuns": 0,
            "operations": len(measured := operations(found)),
            "families": len({families.get(digest) for digest in measured} - {None}),
            "lastObservedAt": last_observed(found),
        }

    return [line(*group) for group in grouped(_all(tx), lambda each: each.gpu)]


def sources(tx: Transaction) -> list[Source]:
    return [
        {
            "slug": slug,
            "kind": "kernel",
            "runs": sum(each.ranked for each in found),
            "indexed": sum(each.runs for each in found),
            "breadth": len(operations(found)),
            "hardware": len(gpus(found)),
            "lastFetched": tx.facts.entry(latest(found)).entry.at,
        }
        for slug, found in grouped(_all(tx), lambda each: each.source)
    ]


def coverage(tx: Transaction) -> CoverageGrid:
    families, chips = tx.catalogue.family_of_each(), gpus(_all(tx))
    counted: dict[str, Counter[str]] = defaultdict(Counter)
    for family, found in grouped(_all(tx), lambda each: families.get(each.operation or "")):
        for each in found:
            counted[family][(each.gpu or "").upper()] += each.ranked
    return {
        "illustrative": False,
        "sources": sources(tx),
        "hero": {
            "gpus": chips,
            "rows": [
                {"family": family, "runs": [on[chip] for chip in chips], "total": on.total()}
                for family, on in counted.items()
            ],
        },
    }


def grouped(
    found: Iterable[Total], key: Callable[[Total], str | None]
) -> list[tuple[str, list[Total]]]:
    """The group with the most ranked runs comes first. What has no key is left out."""
    groups = defaultdict(list)
    for each in found:
        if name := key(each):
            groups[name].append(each)
    return sorted(groups.items(), key=lambda g: (-sum(each.ranked for each in g[1]), g[0]))


def gpu_slug(chip: str) -> str:
    return chip.replace(" ", "-")


def gpus(found: Iterable[Total]) -> list[str]:
    return [chip.upper() for chip, _ in grouped(found, lambda each: each.gpu)]


def operations(found: Iterable[Total]) -> set[str]:
    return {each.operation for each in found if each.operation}


def latest(found: Iterable[Total]) -> str:
    """The run that was logged last."""
    return max(found, key=lambda each: each.position).example


def last_observed(found: Sequence[Total]) -> str | None:
    seconds = max((each.observed for each in found), default=None)
    return None if seconds is None else timestamp(datetime.fromtimestamp(seconds, UTC))


def _all(tx: Transaction) -> list[Total]:
    return cached(tx, "totals", tx.catalogue.totals)
