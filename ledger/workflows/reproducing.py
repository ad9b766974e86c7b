"""Rerunning a kernel on the reader's own device, and writing the note that says what happened.

The kernel and the problem's code each run in one of the attestor's sandboxes. The problem is the
one that the reader gave, or one that ships with this release, or else one that the root admitted.
"""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ledger.core import b64
from ledger.core.canonical import Json, canonical
from ledger.core.errors import CouldNotCheck, Invalid
from ledger.local import attestor_command
from ledger.policy import outcomes, planning, sealing
from ledger.policy.admitted import Problem
from ledger.policy.authority import Authority
from ledger.policy.claims import Claim
from ledger.policy.facts import vocabulary_of
from ledger.policy.trial import Trial
from ledger.protocol import wording
from ledger.protocol.backend import Backend
from ledger.records import samples
from ledger.records.kernel import Kernel, listed_files
from ledger.records.manifest import Manifest
from ledger.records.predicates import Measured, Note
from ledger.records.quantities import spell_duration
from ledger.records.states import CaseChoice, Finding, NoteType, Outcome
from ledger.records.trust import Trust
from ledger.workflows.fetching import Source, source_of

# Base64 adds a third, and the body and the environment must fit in a note's 64 KiB too.
MAX_SAMPLE_BYTES = 24 << 10

_NOTES: dict[Outcome | Finding, tuple[NoteType, str]] = {
    "confirmed": ("reproduced", "That agrees with the claim."),
    "differs": ("could_not_reproduce", "That is outside the claim's band."),
    "incorrect": ("could_not_reproduce", ""),
    "failed": ("could_not_reproduce", ""),
    "other_hardware": ("environment_note", "The claim is for other hardware."),
    "not_comparable": ("environment_note", "That cannot be compared with the claim."),
    "passed": ("environment_note", ""),
}


@dataclass(frozen=True)
class Reproduction:
    """What a trial found about a run or a revision, and the note that says so."""

    subject: str
    outcome: Outcome | Finding
    note: Note


@dataclass(frozen=True)
class Choices:
    """What the reader asked for. `flags` go to `kledger-attestor try`.

    Without a `trust` file, the root chain is checked against the keys that the ledger names.
    """

    problem: str | None = None
    case: CaseChoice | None = None
    trust: Trust | None = None
    flags: Sequence[str] = ()


def reproduce(
    backend: Backend, ref: str, choices: Choices, tell: Callable[[str], None]
) -> Reproduction:
    """Run a record's kernel here, and file nothing."""
    source, trust = source_of(backend, ref), choices.trust or Trust.parse(backend.about()["trust"])
    authority = Authority(trust, backend.root_chain(), backend.blob)
    vocabulary = vocabulary_of(authority, backend.blob)
    problem, files = _problem(backend, authority, source, choices.problem)
    claim = source.run
    meaning = outcomes.meaning_of(authority, vocabulary, claim, problem) if claim else None
    workload = planning.least_workload(problem, claim, meaning)
    workload = workload if choices.case is None else problem.workload(choices.case)
    planning.check_workload(problem, source.revision, workload)
    case = "all" if workload == problem.suite else problem.cases.index(workload)
    tell(f"Running {_work(problem.name, case)} in a sandbox. A large case takes minutes on a CPU.")
    flags = [f"--case={case}", f"--cache={meaning.cache if meaning else 'cold'}", *choices.flags]
    tried = _try(source.kernel, files, flags)
    outcome = _outcome(backend, authority, source, _trial(tried, problem, workload, authority))
    if outcome == "inconclusive":
        raise CouldNotCheck(f"the trial was inconclusive, so no note was filed: {tried['detail']}")
    subject = source.run or source.revision
    return Reproduction(subject.digest, outcome, _note(tried, outcome, authority.policy))


def _problem(
    backend: Backend, authority: Authority, source: Source, given: str | None
) -> tuple[Problem, Mapping[str, bytes]]:
    offers, _ = attestor_command.offers([given] if given else [])
    for offer in offers:
        if not given and authority.problems.is_void(offer.digest):
            continue
        found = Problem.admitted(0, offer.digest, offer.admission)
        if offer.digest in authority.problems:  # The root may have bound it to other records.
            found = replace(found, stands_for=authority.problems[offer.digest].stands_for)
        workload = source.run.workload if source.run else found.case(0)
        if found.solves(source.revision.operation) and found.covers(workload):
            return found, offer.files
    imported_from = _imported_from(backend, source.run) if source.run else None
    if admitted := planning.problem_for(authority, source.revision, source.run, imported_from):
        files = listed_files(backend.blob, admitted.definition)
        # Release 0.1.0 admitted the same files with no dialect, and so with other digests.
        if not given or any(files.items() <= offer.files.items() for offer in offers):
            return admitted, files
    if given:
        raise Invalid(f"{given} does not define this record's operation and workload")
    raise Invalid(
        "neither this release nor the ledger has a problem with this record's operation and "
        "workload, unless it was made void: pass --problem with the path of one"
    )


def _imported_from(backend: Backend, run: Manifest) -> str | None:
    return backend.show(run.digest)["published"]["source"]


def _try(kernel: Kernel, problem: Mapping[str, bytes], flags: Sequence[str]) -> Json:
    """The problem goes as one file, since the names in it are not the reader's choice."""
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder, "problem.json")
        packed.write_text(json.dumps({name: b64.encode(data) for name, data in problem.items()}))
        path = _write(kernel.adapter, Path(folder))
        flags = [*flags, f"--problem-files={packed}"]
        for name, data in kernel.wheels.items():
            Path(folder, name).write_bytes(data)
            flags.append(f"--package={Path(folder, name)}")
        return attestor_command.ask("try", *flags, "--", str(path))


def _work(problem: str, case: object) -> str:
    return wording.work(problem, case if isinstance(case, int) else None)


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
    spec_json["compile_options"] = kernel.compile_options and kernel.compile_options._asdict()
    solution = {"name": "kernel", "definition": "", "spec": spec_json, "sources": sources}
    (path := folder / "kernel.json").write_text(json.dumps(solution))
    return path


def _trial(tried: Json, problem: Problem, workload: str, authority: Authority) -> Trial:
    cases = tried.get("cases", [tried]) if tried["status"] == "passed" else []
    measured = [msgspec.convert(samples.measured(case["samples"]), Measured) for case in cases]
    device, conditions = tried["environment"]["hardware"], (tried["cache"], tried["smClockMhz"])
    trial = Trial(tried["status"], problem, workload, device, measured, *conditions)
    if not authority.rules().discounts_unsound_times:
        return trial
    trial = trial.unless_clamped()
    if trial.clock == "sealed" or trial.unsound:
        return trial
    return sealing.unless_too_short(trial, tried["device"], [None] * len(measured))


def _outcome(
    backend: Backend, authority: Authority, source: Source, trial: Trial
) -> Outcome | Finding:
    if source.run is None:
        return trial.finding
    vocabulary = vocabulary_of(authority, backend.blob)
    hardware = Manifest.stored(backend.record(source.run.environment)).hardware
    imported_from = _imported_from(backend, source.run)
    claim = Claim.of(source.run, source.revision, imported_from, hardware)
    outcome = outcomes.compare(authority, vocabulary, claim, trial).outcome
    if outcome != "failed":
        return outcome
    # A kernel that fails on another GPU, or on other work, has not failed its claim.
    if vocabulary.match(hardware, trial.hardware, claim.source) != "same":
        return "other_hardware"
    return outcome if claim.is_judged_by(trial) else "not_comparable"


def _note(tried: Json, outcome: Outcome | Finding, policy: int) -> Note:
    note_type, verdict = _NOTES[outcome]
    environment = tried["environment"]
    where = f"{_work(tried['problem'], tried['case'])} on {environment['hardware']['product']}"
    if tried["timeNs"] is None:
        # Not the detail: it is the kernel's own text, and may quote paths on the reader's machine.
        body = f"Ran {where}: {tried['status']}. {verdict}"
        return Note(note_type, body.strip(), environment=environment)
    if not (raw := tried["samples"]):
        body = f"Ran {where}: correct, score {spell_duration(tried['timeNs'])}. {verdict}"
        return Note(note_type, body.strip(), observed_ns=tried["timeNs"], environment=environment)
    kept, count = _thinned(raw), len(raw["timeNs"])
    mean = spell_duration(tried["timeNs"])
    body = f"Ran {where}: correct, mean {mean} over {count} calls. {verdict}"
    attached = samples.for_policy(kept, policy)
    if attached and kept != raw:
        body = f"{body.strip()} {len(kept['timeNs'])} evenly spaced samples are attached."
    observed = {"observed_ns": tried["timeNs"], "samples": attached}
    return Note(note_type, body.strip(), environment=environment, **observed)


def _thinned(raw: Json) -> Json:
    kept, step = raw, 1
    while len(canonical(kept)) > MAX_SAMPLE_BYTES:
        step *= 2
        kept = raw | {name: ns[::step] for name, ns in raw.items() if isinstance(ns, list)}
    return kept
