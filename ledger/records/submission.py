"""The manifests that `kledger submit` writes, so that nobody has to."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from ledger.core.canonical import Json, short
from ledger.core.errors import Invalid
from ledger.records import manifest, speedups
from ledger.records.hardware import Hardware
from ledger.records.kernel import SINGLE_FILE, Kernel
from ledger.records.manifest import Manifest
from ledger.records.names import slugify
from ledger.records.package import Package
from ledger.records.quantities import timestamp

# The policy knows these protocols by their digests. Any change to a spec makes another protocol.
CLAIM_PROTOCOL = manifest.build(
    manifest.PROTOCOL,
    "kernel-ledger-claim",
    {
        "harness": {"name": "author's own"},
        "measurement": {"timer": "self_reported", "primaryStatistic": "mean"},
        "comparability": {
            "family": "kernel_ledger_claim",
            "notes": "Mean device time of one call with a cold cache, on the case that the run "
            "names or on the ranked case of the suite that it names.",
        },
    },
    title="A time claimed by the kernel's author",
)
SUITE_CLAIM_PROTOCOL = manifest.build(
    manifest.PROTOCOL,
    "kernel-ledger-suite-claim",
    {
        "harness": {"name": "author's own"},
        "measurement": {"timer": "self_reported", "primaryStatistic": "mean"},
        "comparability": {
            "family": "kernel_ledger_claim",
            "notes": "Mean device time of one call with a cold cache on every case of the suite, "
            "combined as the problem's own leaderboard combines them.",
        },
    },
    title="A score claimed by the kernel's author",
)


class Timing(NamedTuple):
    """A claimed time. Without `observed_at`, it is dated now."""

    ns: int
    protocol: Manifest = CLAIM_PROTOCOL
    observed_at: str | None = None

    @property
    def statistic(self) -> str:
        return str(self.protocol.spec["measurement"]["primaryStatistic"])


def revision(
    kernel: Kernel,
    file_name: str,
    operation: Manifest,
    author: str | None,
    licence: str | None,
    packages: Sequence[Package] = (),
) -> Manifest:
    """A revision whose digest fixes every file. The same submission gives the same digest.

    The first of the `packages` is the project that it is a revision of.
    """
    spec: Json = {
        "projectRevision": {},
        "operation": {"specDigest": operation.digest},
        "callable": {"language": kernel.language},
        "support": {"hardwareArchitectures": ["unknown"], "dtypes": input_dtypes(operation)},
        "licensing": {"declared": licence, "concluded": licence} if licence else {},
    }
    if kernel == Kernel.single(kernel.files.get(SINGLE_FILE, b"")):
        spec["source"] = {
            "contentDigest": kernel.document.files[SINGLE_FILE],
            "fileName": file_name,
            "sizeBytes": len(kernel.files[SINGLE_FILE]),
        }
    else:
        spec["projectRevision"] = {"treeDigest": kernel.document.digest}
    stem, title = PurePath(file_name).stem, file_name
    if packages:
        project = packages[0]
        spec["projectRevision"] |= project.project_revision
        spec["buildVariants"] = [package.build_variant for package in packages]
        if project.licence:
            spec["licensing"]["declared"] = project.licence
        stem = f"{project.name}-{project.version}"
        title = f"{project.name} {project.version}: {file_name}"
    name = f"{slugify(stem)}-{short(kernel.document.digest)}"
    authors = [{"name": author}] if author else None
    return manifest.build(manifest.IMPLEMENTATION, name, spec, title=title[:200], authors=authors)


def input_dtypes(operation: Manifest) -> list[str]:
    return [(item.get("tensor") or item["scalar"])["dtype"] for item in operation.spec["inputs"]]


def claim(
    implementation: Manifest, workload: str, timing: Timing, hardware: Hardware
) -> list[Manifest]:
    """A claimed run, then its protocol and its environment."""
    if timing.ns <= 0:
        raise Invalid("a claimed time must be above zero")
    stated = {
        "observedAt": timing.observed_at or timestamp(),
        "timing": {
            "primaryStatistic": timing.statistic,
            "latencyNs": {timing.statistic: timing.ns},
        },
    }
    return _claim(implementation, workload, timing.protocol, hardware, stated)


def speedup_claim(
    implementation: Manifest,
    workload: str,
    ratio: float,
    baseline: speedups.Baseline,
    hardware: Hardware,
) -> list[Manifest]:
    stated = {"observedAt": timestamp(), **speedups.figure(ratio)}
    return _claim(implementation, workload, speedups.protocol(baseline), hardware, stated)


def _claim(
    implementation: Manifest, workload: str, protocol: Manifest, hardware: Hardware, stated: Json
) -> list[Manifest]:
    product = hardware["product"]
    environment = manifest.build(
        manifest.ENVIRONMENT,
        slugify(product),
        {"hardware": hardware, "software": {}},
        title=product,
    )
    spec = {
        "implementationDigest": implementation.digest,
        "workloadDigest": workload,
        "protocolDigest": protocol.digest,
        "environmentDigest": environment.digest,
        "status": "passed",
        **stated,
    }
    title = f"{implementation.title} on {product}"[:200]
    run = manifest.build(manifest.RUN, f"claim-{implementation.name}", spec, title=title)
    return [run, protocol, environment]
