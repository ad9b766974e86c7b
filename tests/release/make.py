"""Record this version for later ones to be tested against: `python -m tests.release.make`.

Run it once for each release. It refuses a version that it has recorded, unless given `--replace`,
which is only for a version that is not out yet.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import httpx

from ledger.core.keys import PrivateKey
from ledger.records.manifest import IMPLEMENTATION, RUN
from tests.release import answers, history, surface
from tests.support import servers
from tests.support.commands import kledger
from tests.support.lab import Lab

LABEL = "TEST KEY: made for this test ledger, published with it, and protecting nothing.\n"
SITE = "https://ledger.test"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true")
    target = Path(__file__).with_name(f"v{version('kernel-ledger')}").resolve()
    if not parser.parse_args().replace and target.exists():
        parser.error(f"{target.name} is already recorded")
    with tempfile.TemporaryDirectory() as scratch:
        scratch = Path(scratch)
        os.environ.update(XDG_STATE_HOME=str(scratch / "state"), KLEDGER="ledger")
        (made := scratch / "made").mkdir()
        with contextlib.chdir(made):
            record(made, scratch)
        refuse_paths(made, [scratch, Path(__file__).resolve().parents[2]])
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(made, target)
    print(f"Recorded {target.name}.")


def record(folder, scratch):
    with Lab(folder, "ledger.test/release") as lab:
        claim = history.live(lab, scratch)
        witnesses = {history.cosign(lab, scratch): None}
        lab.instance.trust = dataclasses.replace(lab.instance.trust, witnesses=witnesses, quorum=1)
        lab.instance.save_settings()
        Path("token.txt").write_text(
            LABEL + servers.token(lab.instance, "author", "publish") + "\n"
        )
        workflow = "--provider github --repository tiny/norm --workflow ci.yml --ref refs/tags/*"
        assert kledger("publishers", "add", "author", *workflow.split()).code == 0
        assert kledger("quotas", "author", "tokens=5").code == 0
        write_users_files(claim)
        leave_request(scratch)
        Path("surface.txt").write_text("\n".join(surface.describe(lab.instance)) + "\n")
        with servers.serving(lab.instance) as url:
            write_answers(url, questions(lab, claim))
    for key in folder.rglob("*.pem"):
        key.write_text(LABEL + key.read_text())


def write_users_files(claim):
    assert kledger("trust", "-o", "trust.json").code == 0
    assert kledger("proof", claim, "-o", "proof.json").code == 0
    assert kledger("vendor", claim, "vendored").code == 0
    assert kledger("proof", "nightly-claim", "-o", "packed-proof.json").code == 0
    assert kledger("bundle", claim, "sealed-claim", "-o", "bundle.zip", "--url", SITE).code == 0
    cited = kledger("cite", claim, "--url", SITE, "--json").ok
    Path("citation.bib").write_text(cited["bibtex"] + "\n")


def leave_request(scratch):
    """A request for the offline root, which is yet to be signed."""
    key = Path("ledger/keys/root.pem")
    away = key.rename(scratch / "root.pem")
    terms = ("--operator", "delta", "--hardware", "NVIDIA L4")
    assert "keys sign" in kledger("attestors", "grant", PrivateKey().public, *terms).err
    away.rename(key)


def questions(lab, claim):
    for proof in "proof.json", "packed-proof.json", "bundle.zip":
        yield f"verify {proof} --trust trust.json"
    yield "audit --trust trust.json"
    yield from ("cite --check citation.bib", "vendor --check vendored")
    yield from ("trust", "keys", "attestors", "witnesses", "tokens", "problems", "jobs")
    yield from ("publishers", "quotas", "coverage", "leaderboard double")
    yield from ("search level:verified", "search fixed-later", f"compare {claim} verified-claim")
    for kind in (RUN, IMPLEMENTATION):
        held = lab.backend.records(kind, None, 1000)["records"]
        yield from (f"show {record['entry']['digest']}" for record in held)
    yield from ("show double", "show histogram_v2", "show submission/7001")
    for route in ("runs", "notes", "reports", "cohorts", "refs", "citations"):
        yield f"/api/v1/{route}/{claim}"
    yield from ("/api/v1/implementations/verified?include=source", "/api/v1/operations/double")
    job = lab.ledger.jobs(state="done")[-1]["id"]
    yield from ("/api/v1/ledger", f"/api/v1/jobs/{job}", "/api/v1/records?limit=2")


def write_answers(url, asked):
    with httpx.Client(base_url=url, trust_env=False, headers={"Host": "ledger.test"}) as web:
        lines = [[question, answers.pinned(answers.ask(question, web))] for question in asked]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    Path("answers.jsonl").write_text(text)


def refuse_paths(folder, paths):
    for file in filter(Path.is_file, folder.rglob("*")):
        if any(bytes(path) in file.read_bytes() for path in paths):
            raise SystemExit(f"{file.relative_to(folder)} holds a path of this machine")


if __name__ == "__main__":
    main()
