"""Publishing a kernel, and claims about it."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ledger.core.errors import Invalid, NotFound, located
from ledger.formats.cells import typed_nanoseconds
from ledger.formats.ratios import typed_speedup
from ledger.formats.text import plain_name
from ledger.importers import entry_point, kernels, packages
from ledger.importers.times.matching import Cases
from ledger.local import attestor_command, files
from ledger.policy import planning
from ledger.policy.admitted import Problem
from ledger.policy.authority import Authority
from ledger.policy.facts import vocabulary_of
from ledger.policy.vocabulary import Vocabulary
from ledger.protocol.backend import Backend
from ledger.protocol.replies.about import ProblemView
from ledger.protocol.replies.writes import CaseClaim, Submitted
from ledger.records import submission
from ledger.records.batch import Batch, Record
from ledger.records.hardware import Hardware
from ledger.records.kernel import Kernel
from ledger.records.manifest import IMPLEMENTATION, RUN, Manifest
from ledger.records.names import slugify
from ledger.records.speedups import REFERENCE, Baseline
from ledger.records.states import CaseChoice
from ledger.records.submission import CLAIM_PROTOCOL, SUITE_CLAIM_PROTOCOL, Timing
from ledger.records.trust import Trust
from ledger.vocabulary.names import Named, describe
from ledger.workflows import claimed_times
from ledger.workflows.claimed_times import TimesFile

_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Claiming:
    """What an author claims, as typed: a time, a file of times, a speed-up, or nothing."""

    case: CaseChoice | None
    hardware: str | None
    time: str | None
    times: TimesFile | None
    speedup: str | None
    baseline: str | None

    def __post_init__(self) -> None:
        figures = [each for each in (self.time, self.times, self.speedup) if each is not None]
        if len(figures) > 1:
            raise Invalid("claim a time, a file of times or a speed-up, and only one of them")
        if self.speedup is not None and self.baseline is None:
            raise Invalid("a speed-up needs a baseline: a revision, or `reference`")
        if not (self.times or self.speedup) and (self.time is None) != (self.hardware is None):
            raise Invalid("a claim needs both a time and the hardware that it was measured on")


def submit(
    backend: Backend,
    path: Path,
    package_paths: Sequence[Path],
    problem: str | None,
    claiming: Claiming,
    author: str | None,
    license: str | None,
) -> Submitted:
    """Publish all of it, or nothing. The first package is the project that the kernel is of."""
    adapter, named = _adapter(path)
    about, fetch = backend.about(), backend.blob
    authority = Authority(Trust.parse(about["trust"]), backend.root_chain(), fetch)
    if authority.policy == 1 and (package_paths or claiming.times or claiming.baseline):
        raise Invalid(
            "packages, baselines and files of times need policy 2, which the ledger's operator "
            "adopts with `kledger upgrade`"
        )
    admitted = authority.problems[_definition(about["problems"], problem or named)]
    workload = admitted.workload(claiming.case)
    baseline = _baseline(backend, admitted, claiming.baseline) if claiming.baseline else None
    operation = Manifest.stored(backend.record(admitted.operation))
    wheels = list(map(packages.read, package_paths))
    kernel, declared = packages.attach(adapter, wheels), list(map(packages.declared, wheels))
    project, name = next(iter(declared), None), plain_name(path.name)
    revision = submission.revision(kernel, name, operation, author, license, declared)
    vocabulary = vocabulary_of(authority, fetch)
    device = None if claiming.hardware is None else _hardware(vocabulary, claiming.hardware)
    result: Submitted = {"implementation": revision.digest, "run": None, "warnings": []}
    records: list[Manifest] = []
    if claiming.times:
        cases = Cases(operation, _cases(backend, admitted, claiming.case), claiming.times.axes)
        claimed = claimed_times.read(claiming.times, cases, project, vocabulary, device)
        result["warnings"], result["claims"] = claimed.warnings, []
        for number, timing in claimed.by_case.items():
            claim = submission.claim(revision, admitted.case(number), timing, claimed.hardware)
            result["claims"].append(_case_claim(claim[0], number, timing))
            records += claim
    elif claiming.time is not None or claiming.speedup is not None:
        device = device or _only_hardware(authority, vocabulary)
        records = _typed_claim(revision, workload, claiming, baseline, device.hardware)
        result["run"], result["warnings"] = records[0].digest, list(filter(None, [device.warning]))
    first = Record(revision, project=slugify(project.name) if project else None)
    document = [] if "source" in revision.spec else [kernel.document.body]
    backend.publish(Batch([first, *map(Record, records)], [*kernel.files.values(), *document]))
    stored = Manifest(backend.show(revision.digest)["manifest"]).authors if author else []
    if author and stored != revision.authors:
        names = ", ".join(stored) or "nobody"
        result["warnings"].append(f"this kernel is already stored, and stays credited to {names}")
    return result


def _adapter(path: Path) -> tuple[Kernel, str | None]:
    code, problem = kernels.read(files.read(path, kernels.MAX_KERNEL_BYTES), str(path))
    with located(path):
        entry_point.check(code)
    return code, problem


def _definition(problems: Sequence[ProblemView], name: str | None) -> str:
    if name is None:
        raise Invalid("name the problem with --problem, or with a `#!POPCORN leaderboard` line")
    admitted = {problem["name"]: problem["definition"] for problem in problems}
    if name.lower() not in admitted:
        names = difflib.get_close_matches(name.lower(), admitted, _NAMES_SHOWN, cutoff=0)
        more = ", and more in `kledger problems`" if len(admitted) > len(names) else ""
        raise NotFound(f"no problem {name!r} is admitted; there are: {', '.join(names)}{more}")
    return admitted[name.lower()]


def _baseline(backend: Backend, problem: Problem, ref: str) -> Baseline:
    """The revision that a reference names, itself or by one of its runs."""
    if ref == REFERENCE:
        planning.check_reference_can_be_timed(problem.name, problem.dialect)
        return Baseline(REFERENCE, problem.definition)
    with located("the baseline"):
        found = Manifest.stored(backend.record(backend.resolve(ref)))
        found = Manifest.stored(backend.record(found.revision)) if found.kind == RUN else found
        if found.kind != IMPLEMENTATION or not problem.solves(found.operation):
            raise Invalid(
                f"{ref!r} is not a kernel for {problem.name}. If it is for an earlier version of "
                "that problem, submit its file again"
            )
    return Baseline(found.digest)


def _typed_claim(
    revision: Manifest,
    workload: str,
    claiming: Claiming,
    baseline: Baseline | None,
    device: Hardware,
) -> list[Manifest]:
    if claiming.speedup is not None and baseline:
        ratio = typed_speedup(claiming.speedup)
        return submission.speedup_claim(revision, workload, ratio, baseline, device)
    protocol = SUITE_CLAIM_PROTOCOL if claiming.case == "all" else CLAIM_PROTOCOL
    timing = Timing(typed_nanoseconds(claiming.time or ""), protocol)
    return submission.claim(revision, workload, timing, device)


def _cases(backend: Backend, problem: Problem, case: CaseChoice | None) -> dict[int, Manifest]:
    numbers = [case] if isinstance(case, int) else range(len(problem.cases))
    return {number: Manifest.stored(backend.record(problem.case(number))) for number in numbers}


def _case_claim(run: Manifest, number: int, timing: Timing) -> CaseClaim:
    return {"run": run.digest, "case": number, "timeNs": timing.ns, "statistic": timing.statistic}


def _hardware(vocabulary: Vocabulary, name: str) -> Named:
    if name.lower() == "local":
        return Named(attestor_command.device()["hardware"])
    return describe(vocabulary, name)


def _only_hardware(authority: Authority, vocabulary: Vocabulary) -> Named:
    """Where a speed-up that names no hardware is claimed, if the ledger leaves no doubt."""
    active = (grant for grant in authority.grants.values() if grant.state == "active")
    match sorted({name for grant in active for name in grant.hardware}):
        case [name]:
            said = f"the speed-up is claimed on {name}, the only hardware that attestors have here"
            return Named(describe(vocabulary, name).hardware, said)
    raise Invalid("a speed-up needs the hardware that it was measured on: pass --hardware")
