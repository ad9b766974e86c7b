"""Fuzz the parsers with atheris: `python -m tests.fuzz.run [--seconds N] [TARGET...]`."""

import argparse
import contextlib
import os
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=[
        "ledger.core",
        "ledger.records",
        "ledger.policy",
        "ledger.verify",
        "ledger.audit",
        "attestor.devices.plan",
    ]
):
    from ledger.core.errors import LedgerError
    from tests.fuzz import targets


def fuzz(target, seeds, seconds, folder):
    """Runs in a child, because libFuzzer ends the process. Any input that crashes is kept."""

    def one(data):
        with contextlib.suppress(LedgerError):
            target(data)

    (folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (folder / "corpus" / str(number)).write_bytes(seed)
    os.dup2(os.open(folder / "output", os.O_WRONLY | os.O_CREAT), 2)
    flags = [f"-max_total_time={seconds}", "-timeout=10", "-seed=1", f"-artifact_prefix={folder}/"]
    atheris.Setup([target.__name__, str(folder / "corpus"), *flags], one)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=", ".join(targets.NAMES))
    options = parser.parse_args()
    work = Path(tempfile.mkdtemp(prefix="kledger-fuzz-"))
    os.environ["XDG_STATE_HOME"] = str(work)
    seeds, failed = targets.seeds(), False
    for name in options.names or targets.NAMES:
        target, folder = getattr(targets, name), work / name
        folder.mkdir()
        if not (child := os.fork()):
            fuzz(target, seeds[target], options.seconds, folder)
            os._exit(0)
        crashed = os.waitpid(child, 0)[1] != 0
        done = re.search(r"Done (\d+) runs", (folder / "output").read_text(errors="replace"))
        sound = done and not crashed
        print(
            f"{name}: {f'{done[1]} runs, no crash' if sound else f'FAILED, see {folder}'}",
            flush=True,
        )
        failed |= not sound
    return failed


if __name__ == "__main__":
    sys.exit(main())
