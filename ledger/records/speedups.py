"""A claimed speed-up: a run whose figure is a ratio, under a protocol that names the baseline."""

from typing import NamedTuple, Self

from ledger.core.canonical import Json, short
from ledger.records import manifest, schema
from ledger.records.manifest import Manifest
from ledger.records.quantities import spell_ratio

# In place of a revision's digest: the baseline is the problem's own reference.
REFERENCE = "reference"

METRIC, UNIT = "speedup", "x"

_FAMILY = "kernel_ledger_speedup"


class Baseline(NamedTuple):
    """A revision's digest, or else `REFERENCE` and the digest of the problem that has it."""

    name: str
    problem: str | None = None

    def __str__(self) -> str:
        return "@".join(filter(None, self))

    @classmethod
    def parse(cls, spelled: str) -> Self:
        problem = spelled.removeprefix(f"{REFERENCE}@")
        return cls(spelled) if problem == spelled else cls(REFERENCE, problem)


def protocol(baseline: Baseline) -> Manifest:
    """The policy recognises this spec, so any change to it would disown every stored claim."""
    spec = {
        "harness": {"name": "author's own, against a baseline", "version": str(baseline)},
        "measurement": {"timer": "self_reported", "primaryStatistic": "mean"},
        "comparability": {
            "family": _FAMILY,
            "notes": "The baseline's mean device time with a cold cache, divided by the kernel's. "
            "For a suite, the same ratio of their scores. The harness's version is the baseline.",
        },
    }
    named = "the problem's reference" if baseline.problem else baseline.name
    name = f"speed-up-over-{short(baseline.problem or baseline.name)}"
    return manifest.build(manifest.PROTOCOL, name, spec, title=f"A speed-up over {named}")


def baseline_of(stored: Manifest) -> Baseline | None:
    """The baseline that a protocol names, if it is a speed-up's."""
    if stored.spec.get("comparability", {}).get("family") != _FAMILY:
        return None
    named = Baseline.parse(stored.spec["harness"].get("version", ""))
    is_digest = schema.is_a(named.problem or named.name, "digest")
    return named if is_digest and protocol(named).digest == stored.digest else None


def figure(ratio: float) -> Json:
    """The part of a run's spec that states a speed-up."""
    return {"measurements": [{"metric": METRIC, "unit": UNIT, "statistic": "mean", "value": ratio}]}


def spell_measured(ratio: float, low: float, high: float) -> str:
    return f"{spell_ratio(ratio)}, 95% interval {spell_ratio(low)} to {spell_ratio(high)}"
