"""What `kledger` asks of the attestor. These need no torch, and are not for people."""

from collections.abc import Mapping
from dataclasses import asdict

import click

from attestor import hardware, identity, problems
from attestor.contract import Definition, DeviceKind
from ledger.cli import options, shell
from ledger.core import b64
from ledger.core.canonical import Json


@click.command(hidden=True)
@click.argument("names", nargs=-1)
def describe(names: tuple[str, ...]) -> None:
    """Print the harness and problems, with all their files, for the root to admit."""
    found = [problems.find(name) for name in names] or problems.shipped()
    harness = {"protocol": identity.PROTOCOL, "files": _encoded(identity.harness_files())}
    shell.emit({"harness": harness, "problems": list(map(offer, found))}, [p.name for p in found])


@click.command(hidden=True)
@options.device
def device(kind: DeviceKind | None) -> None:
    """Print the device that jobs would run on."""
    found = hardware.detect(kind)
    shell.emit(asdict(found), [found.hardware["product"]])


def offer(problem: Definition) -> Json:
    return {
        "name": problem.name,
        "operation": problem.operation,
        "suite": problem.suite,
        "cases": list(problem.cases),
        "rankedCase": problem.ranked_case,
        "files": _encoded(problem.files),
    }


def _encoded(files: Mapping[str, bytes]) -> dict[str, str]:
    return {path: b64.encode(data) for path, data in files.items()}
