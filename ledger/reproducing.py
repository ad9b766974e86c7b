"""Rerunning a kernel on the reader's own device, and wording the note that says what happened.

The kernel runs in the attestor's sandbox. A problem's reference runs outside it, so problems come
only from this installation or from a path that the reader gave, and never from the ledger.
"""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ledger import machine
from ledger.backend import Backend
from ledger.core.canonical import Json, canonical
from ledger.core.errors import CouldNotCheck, Invalid
from ledger.fetching import Source, source_of
from ledger.policy import hardware, outcomes
from ledger.policy.authority import Authority, Problem
from ledger.policy.hardware import Product
from ledger.records import samples
from ledger.records.kernel import Kernel
from ledger.records.manifest import Manifest
from ledger.records.quantities import spell_duration
from ledger.records.trust import Trust

# Base64 adds a third, and the body and the environment must fit in a note's 64 KiB too.
MAX_SAMPLE_BYTES = 24 << 10

_NOTES = {
    "confirmed": ("reproduced", "That agrees with the claim."),
    "differs": ("could_not_reproduce", "That is outside the claim's band."),
    "incorrect": ("could_not_reproduce", ""),
    "failed": ("could_not_reproduce", ""),
    "other_hardware": ("environment_note", "The claim is for other hardware."),
    "not_comparable": ("environment_note", "That cannot be compared with the claim."),
    "passed": ("environment_note", ""),
}


@dataclass(frozen=True)
class _Trial:
    """Implements `outcomes.Trial`."""

    status: str
    problem: Problem
    case: str
    product: Product
    time_ns: int
    net_bound_ns: int


def reproduce(
    backend: Backend,
    ref: str,
    problem: str | None,
    case: int | None,
    flags: Sequence[str],
    tell: Callable[[str], None],
) -> Json:
    """Give the `subject`, the `outcome`, and the `terms` of a note. `flags` go to the attestor."""
    source = source_of(backend, ref)
    claimed = source.run.spec["workloadDigest"] if source.run else None
    local = _problem(source, claimed, problem)
    case = local.cases.index(claimed) if case is None and claimed in local.cases else case
    workload = local.case(case)
    number = local.cases.index(workload)
    tell(f"Running {local.name} case {number} in the sandbox. A large case takes minutes on a CPU.")
    chosen = [f"--problem={problem or local.name}", f"--case={number}"]
    with tempfile.TemporaryDirectory() as folder:
        tried = machine.ask("try", *chosen, *flags, "--", str(_write(source.kernel, Path(folder))))
    outcome = _outcome(backend, source, _trial(tried, local, workload))
    if outcome == "inconclusive":
        raise CouldNotCheck(f"the trial was inconclusive, so no note was filed: {tried['detail']}")
    subject = source.run or source.revision
    return {"subject": subject.digest, "outcome": outcome, "terms": _terms(tried, outcome)}


def _problem(source: Source, workload: str | None, given: str | None) -> Problem:
    for found in map(machine.problem, machine.describe([given] if given else [])["problems"]):
        if found.operation == source.revision.operation and found.covers(workload or found.case(0)):
            return found
    if given:
        raise Invalid(f"{given} does not define this record's operation and workload")
    raise Invalid(
        "no problem that ships with this release has this record's operation and workload. "
        "A problem's code runs outside the sandbox, so it is never taken from the ledger: "
        "pass --problem with the path of a definition that you trust"
    )


def _write(kernel: Kernel, folder: Path) -> Path:
    """As the file that `try` reads: one submission byte for byte, or else a solution."""
    if kernel == Kernel.single(data := next(iter(kernel.files.values()))):
        (path := folder / "kernel.py").write_bytes(data)
        return path
    try:
        sources = [{"path": name, "content": code.decode()} for name, code in kernel.files.items()]
    except UnicodeDecodeError as error:
        raise CouldNotCheck(
            "a kernel of several files can be tried only if all are UTF-8"
        ) from error
    spec = {"language": kernel.language, "entry_point": kernel.entry}
    spec_json: Json = spec | {"destination_passing_style": kernel.destination_passing}
    solution = {"name": "kernel", "definition": "", "spec": spec_json, "sources": sources}
    (path := folder / "kernel.json").write_text(json.dumps(solution))
    return path


def _trial(tried: Json, problem: Problem, case: str) -> _Trial:
    product = hardware.product(tried["environment"]["hardware"])
    bound = (tried["boundNs"] or 0) - (tried["emptyBoundNs"] or 0)
    return _Trial(tried["status"], problem, case, product, tried["timeNs"] or 0, bound)


def _outcome(backend: Backend, source: Source, trial: _Trial) -> str:
    if source.run is None:
        return outcomes.finding(trial)
    authority = Authority(Trust.parse(backend.about()["trust"]), backend.root_chain())
    environment = Manifest.stored(backend.record(source.run.spec["environmentDigest"]))
    on = hardware.product(environment.spec["hardware"])
    outcome = outcomes.outcome(authority, source.run, on, trial)
    # A kernel for one GPU that does not build on another has not failed its claim.
    elsewhere = outcome == "failed" and hardware.compare(on, trial.product) != "same"
    return "other_hardware" if elsewhere else outcome


def _terms(tried: Json, outcome: str) -> Json:
    note_type, verdict = _NOTES[outcome]
    where = (
        f"{tried['problem']} case {tried['case']} on {tried['environment']['hardware']['product']}"
    )
    terms = {"type": note_type, "environment": tried["environment"]}
    if not (raw := tried["samples"]):
        # Not the detail: it is the kernel's own text, and may quote paths on the reader's machine.
        return terms | {"body": f"Ran {where}: {tried['status']}. {verdict}".strip()}
    kept, count = _fitting(raw), len(raw["timeNs"])
    mean = spell_duration(tried["timeNs"])
    body = f"Ran {where}: correct, mean {mean} over {count} calls. {verdict}"
    if kept != raw:
        body = f"{body.strip()} {len(kept['timeNs'])} evenly spaced samples are attached."
    return terms | {"body": body.strip(), "observedNs": tried["timeNs"], "samples": kept}


def _fitting(raw: Json) -> Json:
    kept, step = raw, 1
    while len(canonical(kept)) > MAX_SAMPLE_BYTES:
        step *= 2
        kept = samples.document(raw["timeNs"][::step], raw["boundNs"][::step], raw["emptyBoundNs"])
    return kept
