"""What the rows of every leaderboard have in common."""

from ledger.core.canonical import Json
from ledger.importers import cells
from ledger.importers.rows import take
from ledger.records.manifest import Manifest
from ledger.records.submission import input_dtypes


def is_set(row: Json, name: str) -> bool:
    """A flag that may be left blank."""
    return not cells.is_blank(row.get(name)) and take(row, name, cells.flag)


def time_or_zero(value: object, unit: str) -> float:
    return 0 if cells.is_blank(value) else float(cells.duration(value, unit))


def revision_spec(number: str, language: str, operation: Manifest, device: Json) -> Json:
    """A numbered submission, as KernelIndex's digests have it."""
    return {
        "projectRevision": {"version": f"submission-{number}"},
        "operation": {"specDigest": operation.digest},
        "callable": {"language": language},
        "support": {
            "hardwareArchitectures": [device["architecture"]],
            "productsTested": [device["product"]],
            "dtypes": input_dtypes(operation),
        },
        "licensing": {},
    }
