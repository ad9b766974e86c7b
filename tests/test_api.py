"""One suite for both kinds of ledger: every test runs against a folder and against a URL."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import ledger
from ledger.api import open_backend
from ledger.core.canonical import sha256
from ledger.core.errors import Gone
from ledger.local import keyfiles
from ledger.protocol.requests import CorrectionRequest
from ledger.records import manifest
from ledger.records.entry import StatementEntry
from tests.support import examples, servers
from tests.support.commands import kledger


@pytest.fixture(params=["folder", "url"])
def where(request, lab, monkeypatch):
    """The lab's ledger as a folder, and again as a URL with a token that may do everything."""
    if request.param == "folder":
        yield str(lab.path)
        return
    scopes = "publish", "rerun", "note", "moderate", "import:*"
    monkeypatch.setenv("KLEDGER_TOKEN", servers.token(lab.instance, "author", *scopes))
    with servers.serving(lab.instance) as url:
        yield url


@pytest.fixture
def client(where):
    with contextlib.closing(ledger.connect(where)) as connected:
        yield connected


@pytest.fixture
def backend(where):
    with contextlib.closing(open_backend(where)) as opened:
        yield opened


@pytest.fixture
def submit(client, tmp_path):
    def run(code=examples.CODE, **options):
        (tmp_path / "twice.py").write_bytes(code)
        return client.submit(tmp_path / "twice.py", problem="double", **options)

    return run


@pytest.fixture
def claim(submit):
    return submit(time="100us", hardware="h100", case=1)["run"]


def test_from_claim_to_offline_proof(lab, client, claim):
    attestor, job = lab.attestor(), client.rerun(claim)
    attestor.desk.deliver(attestor.result(attestor.desk.lease(attestor.offer)))
    assert client.wait(job["id"])["outcome"] == "confirmed"
    assert client.jobs(state="done") == [client.job(job["id"])]
    assert client.show(claim[7:19].upper()) == lab.ledger.show(claim)
    assert ledger.verify_proof(client.proof(claim), client.trust())["level"] == "verified"


def test_add_and_source(client):
    values = [held.value for held in examples.one_of_each()]
    assert [client.add(values, dry_run=dry)["added"] for dry in (True, False, False)] == [5, 5, 0]
    assert [client.add_source(examples.CODE, dry_run=dry)["added"] for dry in (True, False)] == [
        1,
        1,
    ]
    assert client.blob(sha256(examples.CODE)) == examples.CODE


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: c.add(examples.run().value), ledger.Invalid, "not stored"),
        (lambda c: c.add_source(b"unnamed"), ledger.NotFound, "no stored record"),
        (lambda c: c.blob("sha256:" + "0" * 64), ledger.NotFound, "no bytes"),
        (lambda c: c.blob("../ledger.json"), ledger.NotFound, "not a digest"),
        (lambda c: c.job(2**70), ledger.NotFound, "no job"),
        (lambda c: c.jobs(limit=0), ledger.Invalid, "a page has"),
        (lambda c: c.jobs(state="asleep"), ledger.Invalid, "not one of"),
        (lambda c: c.search("a " * 20), ledger.Invalid, "at most"),
    ],
)
def test_refusals_are_the_same(client, call, error, message):
    with pytest.raises(error, match=message):
        call(client)


@pytest.mark.parametrize("ref", ["", "..", "../ledger", "double?x", "double#x", "%64ouble", "\0"])
def test_a_reference_is_only_ever_a_reference(client, ref):
    with pytest.raises(ledger.NotFound):
        client.show(ref)


def test_a_pasted_address_names_its_record(client, claim):
    address = f"https://ledger.test/runs/{claim.replace(':', '%3A')}?cursor=20#evidence"
    assert client.show(address)["digest"] == claim


def test_an_upstream_id_with_a_slash(lab, client):
    claim = lab.claim(sourceNative={"source": "board", "externalId": "submission/7"})
    assert client.show("submission/7")["digest"] == claim


def test_search(lab, client, submit, claim):
    other = submit(
        b"custom_kernel = len\n", time="5us", hardware="l4", author="Ünal_X", license="MIT"
    )
    lab.attestor().rerun(claim)

    def found(query):
        return {result["digest"] for result in client.search(query)["results"]}

    assert found("kind:run gpu:L4") == found("kind:run ünal license:mit") == {other["run"]}
    assert claim in found("twi op:double dtype:fp32 level:verified") == found("level:verified")
    assert found("level:reported") == {other["run"]}
    assert found(claim[7:17]) == {claim}
    assert (
        found('"twice" OR * NEAR( \') & | ! \\') == found("") == found("_level_verified") == set()
    )


def test_cursors_visit_everything_once(lab, client, backend):
    claims = [lab.claim(ns) for ns in (3_000, 1_000, 2_000, 1_000, 4_000)]

    def walk(page, field):
        reply = page(None)
        items = list(reply[field])
        while reply["next"] is not None:
            reply = page(reply["next"])
            items += reply[field]
        return items

    searched = walk(lambda at: client.search("kind:run", cursor=at, limit=2), "results")
    listed = walk(lambda at: backend.records(manifest.RUN, at, 2), "records")
    assert [r["digest"] for r in searched] == [r["digest"] for r in listed] == claims[::-1]
    ranked = walk(lambda at: backend.cohort(claims[0], at, 2), "runs")
    assert [run["rank"] for run in ranked] == [1, 1, 2, 3, 4]


def test_a_revision_shows_its_changes_from_the_same_authors_last(backend, submit):
    first = submit(b"import custom_kernel\nb\n", author="one")["implementation"]
    submit(b"import custom_kernel\nz\n", author="two")
    second = submit(b"import custom_kernel\nc\n", author="one")["implementation"]
    assert "content" not in backend.implementation(second)["sourceCode"]
    assert backend.implementation(first, source=True)["sourceCode"]["diff"] is None
    diff = backend.implementation(second, source=True)["sourceCode"]["diff"]
    assert [(line["kind"], line["text"]) for line in diff["lines"]] == [
        ("ctx", "import custom_kernel"),
        ("del", "b"),
        ("add", "c"),
    ]
    assert diff["previousDigest"] == first


def test_a_run_comes_with_all_that_it_names(backend, claim):
    reply = backend.run(claim)
    assert (reply["evidence"], reply["cohort"]["rank"], reply["primary"]["value"]) == (
        "reported",
        1,
        100_000,
    )
    assert reply["manifest"]["operation"] == examples.OPERATION.value


def test_retracting_and_superseding_unrank_and_old_links_say_why(lab, client, submit, claim):
    newer = submit(time="90us", hardware="h100", case=1)
    assert client.show(claim)["rank"] == 2
    made = client.retract(claim, reason="Timed warm.", replacement=newer["run"])
    size = lab.size()
    assert (client.retract(claim, reason="Again.", replacement=newer["run"]), lab.size()) == (
        made,
        size,
    )
    view = client.show(claim)
    assert (view["lifecycle"], view["rank"], view["cohortSize"]) == ("superseded", None, 1)
    assert (view["corrections"][0]["reason"], view["corrections"][0]["replacement"]) == (
        "Timed warm.",
        newer["run"],
    )
    client.retract(newer["implementation"], reason="It was wrong.")
    checked = ledger.verify_proof(client.proof(newer["run"]), client.trust())
    assert (checked["lifecycle"], client.show(claim)["cohortSize"]) == ("retracted", 0)


def test_a_replacement_is_another_record_of_the_same_kind(client, claim):
    for replacement in (claim, "double"):
        with pytest.raises(ledger.Invalid):
            client.retract(claim, reason="x", replacement=replacement)


def test_only_its_signer_withdraws_a_note(client, claim, tmp_path):
    note = client.note(claim, type="could_not_reproduce", body="Slower here.", observed="0.2ms")[
        "note"
    ]
    assert client.show(claim)["notes"][0]["observedNs"] == 200_000
    keyfiles.create(tmp_path / "other.pem")
    with pytest.raises(ledger.Forbidden):
        client.withdraw(note, key=tmp_path / "other.pem")
    client.withdraw(note[7:19])
    (shown,) = client.show(claim)["notes"]
    assert (shown["hidden"], "body" in shown, shown["corrections"][0]["reason"]) == (
        True,
        False,
        "Withdrawn by its author.",
    )


def test_hiding_and_resolving(client, where, claim):
    note = client.note(claim, type="reproduced", body="Spam.")["note"]
    report = client.report(claim, body="Wrong GPU.")["report"]
    for action, subject in (("hide", note), ("resolve", report)):
        assert (
            kledger("moderate", action, subject, "--reason", "Done.", "--ledger", where).code == 0
        )
    view = client.show(claim)
    assert (view["notes"][0]["hidden"], view["reports"][0]["resolved"]) == (True, True)
    assert "hidden" in kledger("show", claim, "--ledger", where).out


def test_a_takedown_erases_bytes_for_good_and_proofs_still_hold(
    lab, client, backend, submit, claim
):
    lab.attestor().rerun(claim)
    note = client.note(claim, type="reproduced", body="A secret.")["note"]
    client.withdraw(note)
    with lab.instance.read() as tx:
        logged = tx.log.find(StatementEntry, note)
    earlier, source = client.proof(claim), sha256(examples.CODE)
    for subject in (source, note):
        backend.correct(CorrectionRequest("takedown", subject, "A court order."))
    for digest in (source, note, logged.entry.body):
        with pytest.raises(Gone, match="A court order"):
            client.blob(digest)
    with pytest.raises(ledger.CouldNotCheck):
        lab.instance.blobs.get(source)
    payload = json.loads(logged.body)["payload"].encode()
    assert not any(payload in path.read_bytes() for path in lab.path.rglob("*") if path.is_file())
    with pytest.raises(ledger.Forbidden, match="taken down"):
        submit()
    for proof in (earlier, client.proof(claim)):
        assert ledger.verify_proof(proof, client.trust())["level"] == "verified"


def test_queueing_every_unverified_claim_that_can_be_rerun(lab, where):
    attestor = lab.attestor()
    wanted = [lab.claim(), lab.claim(hardware=examples.L4)]
    attestor.rerun(lab.claim())
    attestor.rerun(lab.claim(1_000))
    lab.claim(revision=examples.revision(code=None))
    for _ in range(2):
        jobs = kledger("rerun", "--unverified", "--json", "--ledger", where).ok["jobs"]
        assert sorted(lab.ledger.job(job)["claim"] for job in jobs) == sorted(wanted)


@pytest.mark.parametrize(
    ("claimed", "result", "code"),
    [
        (["--time", "100us", "--hardware", "h100"], {}, 0),
        (["--time", "50us", "--hardware", "h100"], {}, 1),
        (["--time", "100us", "--hardware", "l4"], {}, 3),
        ([], {}, 0),
        ([], {"status": "runtime_error"}, 1),
        ([], {"status": "incomplete_evidence"}, 3),
    ],
)
def test_ci_can_gate_on_submit(lab, where, tmp_path, claimed, result, code):
    attestor = lab.attestor()
    (tmp_path / "twice.py").write_bytes(examples.CODE)

    def answer():
        lease = servers.until(lambda: attestor.desk.lease(attestor.offer))
        attestor.desk.deliver(attestor.result(lease, **result))

    with ThreadPoolExecutor() as pool:
        pool.submit(answer)
        flags = "--problem", "double", "--rerun", "--wait", "--timeout", 60, "--ledger", where
        assert kledger("submit", tmp_path / "twice.py", *claimed, *flags).code == code


def test_editing_a_reply_changes_no_later_one(lab, client):
    claim = lab.claim()
    before = json.dumps(client.show(claim))
    client.show(examples.revision().digest)["source"]["files"].clear()
    assert json.dumps(client.show(claim)) == before
    assert client.show(examples.revision().digest)["source"]["files"]
