"""SOL-ExecBench and FlashInfer-Bench problems: a definition, its workloads and their tensors."""

from collections.abc import Mapping
from pathlib import Path

from attestor.contract import Definition
from ledger.core import strictjson
from ledger.core.canonical import Json, sha256, short
from ledger.core.errors import Invalid, NotFound, TooLarge, located
from ledger.importers import definitions

DEFINITION = "definition.json"
WORKLOADS = "workloads.jsonl"
MAX_FILE_BYTES = 64 << 20  # The most that a ledger holds under one digest.


def collect(path: Path) -> dict[str, bytes]:
    """Gather a problem's files from a definition, or from the folder that holds one."""
    definition = (path / DEFINITION if path.is_dir() else path).absolute()
    files = {DEFINITION: _read(definition)}
    root, listing = _find_workloads(definition)
    files[WORKLOADS] = _read(listing)
    for stored in _stored_paths(files):
        # Admission publishes these bytes, so a stranger's workload must not name a private file.
        if not (root / stored).resolve().is_relative_to(root.resolve()):
            raise Invalid(f"the tensor file {stored!r} lies outside {root}")
        files[tensor_file(stored)] = _read(root / stored)
    return files


def define(files: Mapping[str, bytes]) -> Definition:
    """Build the manifests. The last workload is the ranked one."""
    with located("the definition"):
        definition = strictjson.loads(files[DEFINITION])
    if not definition["reference"].strip():
        raise Invalid("the definition has no reference code")
    cases = [definitions.case(definition, workload) for workload in workloads(files)]
    if not cases:
        raise Invalid("there are no workloads")
    names = [DEFINITION, WORKLOADS, *map(tensor_file, _stored_paths(files))]
    return Definition(
        name=definition["name"],
        operation=definitions.operation(definition),
        suite=None,
        cases=cases,
        ranked_case=len(cases) - 1,
        files={name: files[name] for name in names},
    )


def workloads(files: Mapping[str, bytes]) -> list[Json]:
    """The workload lines, without the trace that FlashInfer wraps each in."""
    lines = enumerate(files[WORKLOADS].splitlines(), 1)
    with located("the workloads"):
        parsed = [strictjson.loads(line, first_line=n) for n, line in lines if line.strip()]
    return [line.get("workload", line) for line in parsed]


def tensor_file(stored: str) -> str:
    """The name, among a problem's files, of the safetensors file that a workload names."""
    return f"tensors/{short(sha256(stored.encode()))}.safetensors"


def _stored_paths(files: Mapping[str, bytes]) -> list[str]:
    sources = [
        source for workload in workloads(files) for source in workload.get("inputs", {}).values()
    ]
    return sorted({source["path"] for source in sources if source["type"] == "safetensors"})


def _find_workloads(definition: Path) -> tuple[Path, Path]:
    """The folder that tensor paths start from, and the file of workloads."""
    folder, lines = definition.parent, definition.with_suffix(".jsonl")
    places = [(folder, lines), (folder, folder / "workload.jsonl"), (folder, folder / WORKLOADS)]
    places += [
        (above.parent, above.with_name("workloads") / lines.relative_to(above))
        for above in definition.parents
        if above.name == "definitions"
    ]
    for root, listing in places:
        if listing.is_file():
            return root, listing
    raise NotFound(f"no workloads: looked for {', '.join(str(place) for _, place in places)}")


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise NotFound(f"{path} is missing")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLarge(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB")
    return path.read_bytes()
