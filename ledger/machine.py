"""Asking this machine's attestor, through its command: `ledger` never imports `attestor`."""

import json
import subprocess
import sys
from collections.abc import Sequence

from ledger.core.canonical import Json
from ledger.core.errors import CouldNotCheck, Invalid
from ledger.policy.authority import Problem
from ledger.records.admissions import ProblemOffer

# -P keeps a folder called `attestor` in the working directory from standing in for the package.
COMMAND = (sys.executable, "-P", "-m", "attestor")


def describe(problems: Sequence[str] = ()) -> Json:
    """The harness, and the named problems or else those that ship with it."""
    return ask("describe", "--", *problems)


def problem(described: Json) -> Problem:
    """One of `describe`'s problems as the policy would see it. It has no place in any log."""
    offer = ProblemOffer.parse(described)
    suite, cases = offer.terms.get("suite"), tuple(offer.terms["cases"])
    return Problem(0, "", offer.name, offer.operation.digest, suite, cases, offer.ranked_case)


def device(kind: str | None = None) -> Json:
    """The `kind`, `identity` and `hardware` of a device; by default, of the best one here."""
    return ask("device", *(["--device", kind] if kind else []))


def ask(*arguments: str) -> Json:
    """Run a command of the attestor's, and return its answer even if that is "no"."""
    done = subprocess.run([*COMMAND, "--json", *arguments], capture_output=True, check=False)
    try:
        answer: Json = json.loads(done.stdout)
    except ValueError:
        answer = {"error": done.stderr.decode(errors="replace").strip()[-2000:]}
    if "error" in answer:
        raise (Invalid if done.returncode == 1 else CouldNotCheck)(answer["error"])
    return answer
