"""What `kledger` asks of the attestor. These need no torch, and are not for people."""

from collections.abc import Mapping
from dataclasses import asdict

import click

from attestor.daemon import admission, identity, protocols
from attestor.devices import discovery
from attestor.problems import library
from attestor.problems.problem import Found, Problem, Skipped
from ledger.cli import common, options
from ledger.core import b64
from ledger.core.canonical import Json
from ledger.records.states import Dialect


@click.command(hidden=True)
@click.argument("paths", nargs=-1)
@click.option("--dialect", type=click.Choice(library.DIALECTS), help="[default: by the layout]")
def describe(paths: tuple[str, ...], dialect: Dialect | None) -> None:
    """Print the harness and problems, with all their files, for the root to admit."""
    names = paths or [problem.name for problem in library.shipped()]
    walked = [each for name in names for each in library.walk(name, dialect)]
    problems = [
        offer(each.problem) | {"path": str(each.path), "warnings": list(each.warnings)}
        for each in walked
        if isinstance(each, Found)
    ]
    skipped = [
        {"path": str(each.path), "reason": str(each.error).removeprefix(f"{each.path}: ")}
        for each in walked
        if isinstance(each, Skipped)
    ]
    harness: Json = {
        "protocol": protocols.record("cold"),
        "files": _encoded(identity.harness_files()),
    }
    harness |= {"dialects": list(library.DIALECTS), "clocks": list(admission.CLOCKS)}
    harness["warmProtocol"] = protocols.record("warm")
    harness["sealedProtocol"] = protocols.record("sealed")
    lines = [each.problem.name for each in walked if isinstance(each, Found)]
    lines += [f"skipped {each['path']}: {each['reason']}" for each in skipped]
    common.emit({"harness": harness, "problems": problems, "skipped": skipped}, lines)


@click.command(hidden=True)
@options.device
def device(kind: str | None) -> None:
    """Print the device that jobs would run on."""
    found = discovery.detect(kind)
    common.emit({"kind": found.kind, **asdict(found)}, [found.hardware["product"]])


def offer(problem: Problem) -> Json:
    return {
        "name": problem.name,
        "operation": problem.operation,
        "suite": problem.suite,
        "cases": list(problem.cases),
        "rankedCase": problem.ranked_case,
        "files": _encoded(problem.files),
        "dialect": problem.dialect,
        "score": problem.score,
    }


def _encoded(files: Mapping[str, bytes]) -> dict[str, str]:
    return {path: b64.encode(data) for path, data in files.items()}
