"""What each release wrote and promised. A failure here is mended in the product, not in `v*/`."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import httpx
import pytest

import ledger
from attestor.daemon.outbox import Outbox
from attestor.problems import library
from ledger.local import keyfiles
from ledger.policy import corrections, rules
from ledger.records import manifest, schema, statement
from ledger.records.predicates import BY_KIND
from ledger.service.attestors import EmbeddedAttestor
from ledger.service.instance import Instance
from tests.attestor.problems.definitions import RULES
from tests.release import answers, history, surface
from tests.support import examples, servers
from tests.support.commands import kledger

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"))
REQUESTS = Path("ledger/root-requests")


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    """A copy to work in. Git does not keep the modes of key files."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))
    monkeypatch.setenv("KLEDGER", "ledger")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for key in Path("ledger/keys").glob("*.pem"):
        key.chmod(0o600)
    with closing(Instance.open(Path("ledger"))) as instance:
        yield instance


def released_answers():
    return dict(map(json.loads, Path("answers.jsonl").read_text().splitlines()))


def assert_same_answers(instance):
    headers = {"Host": "ledger.test"}
    with (
        servers.serving(instance) as url,
        httpx.Client(base_url=url, trust_env=False, headers=headers) as web,
    ):
        for question, released in released_answers().items():
            assert answers.known_to(released, answers.ask(question, web)) == released, question


def test_it_opens_whole_and_answers_as_it_did(release):
    assert kledger("fsck", "--json").ok["problems"] == []
    assert_same_answers(release)


def test_an_index_built_afresh_gives_the_same_answers(release):
    assert kledger("reindex").code == 0
    assert_same_answers(release)


def test_its_proof_verifies_and_so_does_a_new_one_of_every_record(release):
    assert ledger.verify_proof("proof.json", "trust.json")["level"] == "replicated"
    shown = [view for question, view in released_answers().items() if question.startswith("show")]
    with ledger.connect("ledger") as held:
        proved = [ledger.verify_proof(held.proof(view["digest"]), "trust.json") for view in shown]
    assert [each["level"] for each in proved] == [view["evidence"]["level"] for view in shown]


def test_its_log_goes_on_under_its_keys_and_its_token(release):
    token = Path("token.txt").read_text().split()[-1]
    with servers.serving(release) as url, ledger.connect(url, token=token) as held:
        run = examples.run(123_000, "after-the-upgrade")
        assert held.add(run.value)["added"] == 1
        held.retract(run.digest, reason="Signed by the registrar.")
    assert kledger("admit", "--json").ok["admitted"][-1] == "harness"
    # The witness is gone, and its cosignature covers only the old entries.
    trust = json.loads(Path("trust.json").read_text()) | {"quorum": 0}
    Path("trust.json").write_text(json.dumps(trust))
    again = kledger("verify", "proof.json", "--trust", "trust.json", "--ledger", "ledger", "--json")
    assert again.ok["treeSize"] > again.ok["proved"]["treeSize"]
    assert kledger("fsck", "--json").ok["problems"] == []


def upgrade_with_the_root_key_elsewhere():
    key, earlier = Path("ledger/keys/root.pem").rename("root.pem"), set(REQUESTS.iterdir())
    assert "nothing was changed" in kledger("upgrade").err
    (request,) = set(REQUESTS.iterdir()) - earlier
    assert kledger("keys", "sign", request, "--key", key, "--yes").code == 0
    return kledger("upgrade", "--json")


@pytest.mark.parametrize(
    "upgrade",
    [lambda: kledger("upgrade", "--json"), upgrade_with_the_root_key_elsewhere],
    ids=["root key here", "root key offline"],
)
def test_an_upgrade_keeps_its_levels_its_proof_and_its_citation(release, upgrade):
    proved = ledger.verify_proof("proof.json", "trust.json")
    assert upgrade().ok
    shown = [view for question, view in released_answers().items() if question.startswith("show")]
    levels = {view["digest"]: view["evidence"]["level"] for view in shown}
    with ledger.connect("ledger") as held:
        trust = held.trust() | {"quorum": 0}  # The witness is gone.
        now = [ledger.verify_proof(held.proof(digest), trust) for digest in levels]
    assert {each["policy"] for each in now} == {rules.NEWEST}
    assert {each["subject"]: each["level"] for each in now} == levels
    assert ledger.verify_proof("proof.json", trust) == proved
    Path("trust.json").write_text(json.dumps(trust))
    assert kledger("verify", "proof.json", "--trust", "trust.json", "--ledger", "ledger").code == 0
    assert kledger("cite", "--check", "citation.bib").code == 0
    assert kledger("fsck", "--json").ok["problems"] == []
    assert kledger("audit", "--trust", "trust.json", "--json").ok["problems"] == []


def test_an_undelivered_result_still_counts(release):
    desk = EmbeddedAttestor(release, keyfiles.load(Path("ledger/keys/attestor.pem")).public)
    assert Outbox(Path("ledger/keys/attestor.outbox")).flush(desk.deliver, pytest.fail) == 0
    assert kledger("show", "undelivered-claim", "--json").ok["evidence"]["level"] == "verified"


def test_a_request_for_the_offline_root_can_be_finished(release):
    key = Path("ledger/keys/root.pem").rename("root.pem")
    (request,) = REQUESTS.iterdir()
    assert kledger("keys", "sign", request, "--key", key, "--yes").code == 0
    asked = statement.verify(json.loads(request.read_text())["statements"][0]).fields
    terms = ("--operator", asked["operator"], "--hardware", *asked["hardware"])
    assert kledger("attestors", "grant", asked["key"], *terms, "--json").ok["state"] == "active"


def test_an_attestor_can_still_read_the_admitted_problems(release):
    with release.read() as tx:
        admitted = tx.facts.authority.problems_by_name()
        for problem in (admitted["histogram_v2"], admitted["rmsnorm_h256"]):
            listing = json.loads(tx.log.blob(problem.definition))["files"]
            read = library.from_files({path: tx.log.blob(d) for path, d in listing.items()})
            assert tuple(manifest.parse(case).digest for case in read.cases) == problem.cases


def test_no_public_name_command_flag_or_route_is_gone_or_demands_more(release):
    released = Path("surface.txt").read_text().splitlines()
    assert surface.broken(released, surface.describe(release)) == []


@pytest.mark.parametrize(
    ("now", "is_broken"),
    [
        (lambda ref, *, limit=1, more=None: None, False),
        (lambda ref=None, limit=1: None, False),
        (lambda ref: None, True),
        (lambda name, *, limit=1: None, True),
        (lambda *, ref, limit=1: None, True),
        (lambda ref, *, limit=2: None, True),
        (lambda ref, *, limit=1, more: None, True),
    ],
)
def test_which_changes_break_a_promise(now, is_broken):
    released = list(surface.function("find", lambda ref, *, limit=1: None))
    assert bool(surface.broken(released, list(surface.function("find", now)))) == is_broken


def test_the_next_release_will_record_every_kind_of_entry_and_statement(lab, tmp_path):
    history.live(lab, tmp_path)
    with lab.instance.read() as tx:
        logged = list(tx.log.scan(0, tx.log.size()))
    types = json.loads((schema.FOLDER / "entry.json").read_text())["properties"]["type"]["enum"]
    assert {each.entry.TYPE for each in logged} == set(types)
    assert {each.entry.kind for each in logged} == {None, *manifest.KINDS, *BY_KIND}
    said = [each.statement.fields for each in logged if each.entry.kind == "correction"]
    assert {terms["action"] for terms in said} == set(corrections.SUBJECTS)


@pytest.mark.parametrize("release", RELEASES[:1], indirect=True, ids=["policy 1"])
def test_a_definition_is_admitted_before_an_upgrade_and_gains_its_suite_after(release):
    def admitted():
        assert kledger("admit", RULES / "twin-workloads").code == 0
        with release.read() as tx:
            return tx.facts.authority.problems_by_name()["twin_workloads"]

    before = admitted()
    assert kledger("upgrade").code == 0
    after = admitted()
    assert (before.suite, before.cases, len(set(before.cases))) == (None, after.cases, 2)
    assert (after.dialect, after.score) == ("sol_execbench", "geometric_mean")
