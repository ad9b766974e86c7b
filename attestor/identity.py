"""What a signed time was measured with: the harness's source, and its protocol."""

from collections.abc import Mapping
from pathlib import Path

from ledger.core.canonical import digest_of
from ledger.records import manifest
from ledger.records.kernel import file_list

_ROOT = Path(__file__).parents[1]

# A shipped problem's own files are left out: the root admits those under their own digest.
_SOURCES = (
    "attestor/__init__.py",
    "attestor/contract.py",
    "attestor/daemon.py",
    "attestor/hardware.py",
    "attestor/harness.py",
    "attestor/identity.py",
    "attestor/judge/**/*.py",
    "attestor/problems/*.py",
    "attestor/sandbox/**/*.py",
    "attestor/signing.py",
    "attestor/worker/**/*.c",
    "attestor/worker/**/*.py",
    *(f"ledger/core/{name}.py" for name in ("b64", "canonical", "dsse", "errors", "keys")),
    "ledger/core/strictjson.py",
    "ledger/importers/definitions.py",
    *(f"ledger/records/{name}.py" for name in ("batch", "kernel", "manifest", "names")),
    *(f"ledger/records/{name}.py" for name in ("quantities", "samples", "schema", "statement")),
)

PROTOCOL = manifest.build(
    manifest.PROTOCOL,
    "kledger-outside-clock",
    {
        "harness": {"name": "kledger-attestor", "version": "1"},
        "measurement": {
            "timer": "outside_clock",
            "primaryStatistic": "mean",
            "synchronization": "gate_to_done",
            "compileIncluded": False,
            "setupIncluded": False,
            "inputRegeneration": "per_sample",
            "outlierPolicy": "none",
        },
        "correctness": {
            "reference": "the admitted problem's reference, run by the judge for every call",
            "comparator": "elementwise_close",
        },
        "comparability": {
            "family": "kledger_outside_clock",
            "notes": "One case, timed from outside the kernel's process, less an empty worker's "
            "time. Every call has new secret inputs and is checked. On a GPU the cache is cold.",
        },
    },
    title="Kernel Ledger's outside clock",
).value


def harness_files() -> Mapping[str, bytes]:
    """Every source file that can affect a verdict, by its path from the packages' root."""
    paths = sorted(path for pattern in _SOURCES for path in _ROOT.glob(pattern))
    return {path.relative_to(_ROOT).as_posix(): path.read_bytes() for path in paths}


def harness_digest() -> str:
    """The digest of those files as they are on disk now."""
    return digest_of(file_list(harness_files()))
