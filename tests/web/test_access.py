import dataclasses
import re
import time

import httpx
import pytest

import ledger
from ledger.client.attestor import RemoteAttestor
from ledger.client.remote import RemoteBackend
from ledger.client.session import Session
from ledger.core.canonical import canonical, sha256
from ledger.core.errors import Forbidden, TooFast, Unauthenticated
from ledger.core.keys import PrivateKey
from ledger.protocol import credential
from ledger.protocol.requests import CorrectionRequest, ReportRequest, RerunRequest
from ledger.protocol.scopes import SCOPES, expand
from ledger.records.batch import Batch, Record
from ledger.service.auth.callers import Caller
from ledger.service.embedded import EmbeddedBackend
from ledger.web.app import create_app
from ledger.web.site import Site
from tests.support import examples, servers
from tests.support.commands import kledger

# The scopes that open each route of the API that writes, or reads every claim.
# A new one must be added here.
WRITES = {
    "records": {"publish"},
    "blobs": {"publish"},
    "jobs": {"rerun"},
    "jobs/unverified": {"moderate"},
    "jobs/top": {"moderate"},
    "claims/coverage": {"moderate"},
    "statements": {"note"},
    "notes": {"note"},
    "reports": {"note"},
    "corrections": {"publish", "note", "moderate"},
    "jobs/1/cancel": {"rerun", "moderate"},
    "tokens": {"tokens"},
    "tokens/revoke": {"tokens"},
    "tokens/exchange": set(),
    "publishers/remove": {"tokens"},
    "accounts": {"operate"},
    "quotas": {"operate"},
    "fleet": {"operate"},
    "publishers": {"operate"},
    "whoami": set(SCOPES),
    "attestor/waits": set(),
    "attestor/leases": set(),
    "attestor/jobs/1/heartbeat": set(),
    "attestor/results": set(),
}
PRIVATE_READS = {"claims/coverage", "tokens", "publishers", "accounts", "quotas", "fleet", "whoami"}
POSTED_READS = {"held", "compare", "resolve/kernel", "resolve/kernel/batch"}


def routes(instance):
    """Every method and path of the application, with its parameters filled in."""
    for route in create_app(Site(instance)).routes:
        for handler in route.route_handlers:
            for method in handler.http_methods - {"OPTIONS", "HEAD"}:
                yield method, re.sub(r"\{[^}]*\}", "1", route.path), handler.opt


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_every_route_with_no_token_and_with_each_scope(lab, http):
    tokens = {scope: servers.token(lab.instance, "holder", scope) for scope in SCOPES}
    size, walked = lab.size(), set()
    for method, path, _ in routes(lab.instance):
        name = path.removeprefix("/api/v1/")
        status = http.request(method, path).status_code
        if path in ("/account", "/operator"):
            assert status == 401, path
        elif (method == "GET" and name not in PRIVATE_READS) or name in POSTED_READS:
            assert status not in (401, 403), path
        elif name != path:
            walked.add(name)
            assert status == 401, path
            for scope, token in tokens.items():
                status = http.request(method, path, headers=bearer(token)).status_code
                needed = {"tokens"} if (method, name) == ("GET", "publishers") else WRITES[name]
                assert (status in (401, 403)) == needed.isdisjoint(expand([scope])), (path, scope)
    assert (walked, lab.size()) == (set(WRITES), size)


def test_a_closed_ledger_shows_nothing_without_a_token(lab):
    token = servers.token(lab.instance, "reader", "read")
    with (
        servers.serving(lab.instance, closed=True, open_notes=5) as url,
        httpx.Client(base_url=url, trust_env=False) as http,
    ):
        opened = {
            path
            for method, path, _ in routes(lab.instance)
            if http.request(method, path).status_code != 401
        }
        # Those two forms give back what was typed into them, and file nothing.
        forms = {"/forms/note", "/forms/report"}
        assert {http.post(path).status_code for path in forms} == {403}
        opened = {path for path in opened - forms if not path.startswith(("/static/", "/sign-"))}
        assert opened == {"/healthz"}
        reply = http.get(f"/api/v1/records/{examples.OPERATION.digest}", headers=bearer(token))
        assert reply.headers["cache-control"] == "no-store"
        attestor = lab.attestor()
        assert RemoteBackend(RemoteAttestor(url, lab.origin, attestor.key).session).root_chain()


@pytest.mark.parametrize(
    "call",
    [
        lambda held, claim, note: held.publish(Batch()),
        lambda held, claim, note: held.attach(examples.CODE, False),
        lambda held, claim, note: held.request_rerun(RerunRequest(claim)),
        lambda held, claim, note: held.request_unverified(""),
        lambda held, claim, note: held.remark(note),
        lambda held, claim, note: held.file_for_holder(ReportRequest(claim, "x")),
        lambda held, claim, note: held.correct(
            CorrectionRequest("retract", claim, "Mine, but read-only.")
        ),
    ],
)
def test_the_service_checks_scopes_whatever_route_calls_it(lab, call):
    claim = lab.claim(by="holder")
    note = lab.sign(PrivateKey(), "note", claim, type="reproduced", body="x")
    with pytest.raises(Forbidden, match="lacks the scope"):
        call(EmbeddedBackend(lab.instance, Caller("holder", frozenset({"read"}))), claim, note)


def test_tokens_are_stored_hashed_and_can_be_revoked(lab, url, http):
    made = kledger(
        "tokens", "create", "ci", "--scope", "publish,rerun", "--ledger", lab.path, "--json"
    ).ok
    with lab.instance.read() as tx:
        assert made["token"] not in repr(tx.tokens.all())
    with ledger.connect(url, token=made["token"]) as client:
        (digest,) = client.add(examples.PROJECT.value)["records"]
        assert client.show(digest)["published"]["by"] == "ci"
        assert kledger("tokens", "revoke", made["id"], "--ledger", lab.path).code == 0
        with pytest.raises(Unauthenticated):
            client.add(examples.PROTOCOL.value)
    assert kledger("tokens", "revoke", "nobody", "--ledger", lab.path).code == 1
    assert kledger("tokens", "--json", "--ledger", lab.path).ok["tokens"][0]["revokedAt"]
    other_scheme = http.get("/api/v1/ledger", headers={"Authorization": "Basic YTpi"})
    assert (other_scheme.status_code, "Bearer" in other_scheme.json()["detail"]) == (401, True)


@pytest.mark.parametrize(
    ("holder", "scope"),
    [("operator", "read"), ("attestor:00", "read"), ("ci", "admin"), ("ci", "import:")],
)
def test_tokens_that_cannot_be_made(lab, holder, scope):
    assert kledger("tokens", "create", holder, "--scope", scope, "--ledger", lab.path).code == 1


def test_nobody_publishes_as_another_source(lab):
    def credit(slug):
        source = {"slug": slug, "name": slug}
        return canonical({"version": 1, "importer": "x", "snapshots": [], "source": source})

    own = EmbeddedBackend(lab.instance, Caller("holder", frozenset({"publish", "import:own"})))
    for record in (
        Record(examples.PROJECT, source="board"),
        Record(examples.PROJECT, provenance=sha256(credit("board"))),
        Record(examples.PROJECT, source="own", provenance=sha256(credit("board"))),
        Record(examples.run(sourceNative={"source": "board"})),
    ):
        with pytest.raises(Forbidden):
            own.publish(Batch([record], [credit("board")], allow_missing=True))
    honest = Record(examples.PROJECT, source="own", provenance=sha256(credit("own")))
    assert own.publish(Batch([honest], [credit("own")]))["added"] == 1


def test_nobody_retracts_what_is_not_theirs_and_no_token_raises_a_level(lab, url):
    claim = lab.claim(by="author")
    caught = lab.attestor().rerun(claim, status="incorrect_numerical")
    rival = RemoteBackend(Session(url, servers.token(lab.instance, "rival", "publish", "note")))
    moderator = RemoteBackend(Session(url, servers.token(lab.instance, "moderator", "moderate")))
    for backend, action, subject in (
        (rival, "retract", claim),
        (moderator, "lift", caught),
        (moderator, "retract", caught),
    ):
        with pytest.raises(Forbidden):
            backend.correct(CorrectionRequest(action, subject, "Because."))
    moderator.correct(CorrectionRequest("retract", claim, "Spam."))
    assert lab.ledger.show(claim)["corrections"][0]["by"] == "root"


def test_statements_with_authority_do_not_travel_under_a_token(lab, url):
    claim, attestor = lab.claim(), lab.attestor()
    result = attestor.result(attestor.lease(claim))
    vouched = lab.sign(
        lab.instance.key("registrar"), "note", claim, type="reproduced", body="x", onBehalfOf="a"
    )
    holder = RemoteBackend(Session(url, servers.token(lab.instance, "holder", "publish", "note")))
    with pytest.raises(Forbidden, match="they have other routes"):
        holder.publish(result)
    for signed in (result.statements[0], vouched):
        with pytest.raises(ledger.Invalid, match="signed by its author"):
            holder.remark(signed)


def test_a_note_filed_with_a_token_alone_is_signed_by_the_ledger(lab, http):
    claim, token = lab.claim(), servers.token(lab.instance, "reader", "note")
    asked = {"ref": claim, "type": "reproduced", "body": "Same here."}
    assert (
        http.post(
            "/api/v1/notes", json=asked | {"onBehalfOf": "x"}, headers=bearer(token)
        ).status_code
        == 422
    )
    note = http.post("/api/v1/notes", json=asked, headers=bearer(token)).json()["statement"]
    assert lab.ledger.show(claim)["notes"][0]["vouchedFor"] == "reader"
    withdrawal = {"action": "hide", "ref": note, "reason": "My mistake."}
    assert http.post("/api/v1/corrections", json=withdrawal, headers=bearer(token)).is_success
    assert lab.ledger.show(claim)["notes"][0]["hidden"]


def test_open_notes_have_a_rate_limit(lab):
    claim = lab.claim()
    with servers.serving(lab.instance, open_notes=2) as url, ledger.connect(url) as client:
        for body in ("One.", "Two."):
            client.note(claim, type="reproduced", body=body)
        with pytest.raises(TooFast):
            client.note(claim, type="reproduced", body="Three.")
        with pytest.raises(Unauthenticated):
            client.retract(claim, reason="No token.")
    assert len(lab.ledger.show(claim)["notes"]) == 2


def test_many_addresses_share_a_limit(lab):
    site = Site(lab.instance, open_notes=1)
    for address in range(20):
        site.admit_anonymous(str(address))
    with pytest.raises(TooFast):
        site.admit_anonymous("another")


def test_an_attestor_works_over_http(lab, url):
    claim, attestor = lab.claim(), lab.attestor()
    desk, job = RemoteAttestor(url, lab.origin, attestor.key), lab.ledger.rerun(claim)["id"]
    result = attestor.result(desk.lease(attestor.offer))
    desk.renew(job)
    assert desk.lease(attestor.offer) is None
    extras = (
        {"records": [*result.records, Record(examples.PROJECT)]},
        {
            "records": [
                dataclasses.replace(record, aliases=("double",)) for record in result.records
            ]
        },
        {"blobs": [*result.blobs, b"stowaway"]},
    )
    for extra in extras:
        with pytest.raises(Forbidden, match="only its run"):
            desk.deliver(dataclasses.replace(result, **extra))
    desk.deliver(result)
    assert lab.level(claim) == "verified"
    lab.revoke(attestor)
    for key in (attestor.key, PrivateKey()):
        with pytest.raises(Forbidden):
            RemoteBackend(RemoteAttestor(url, lab.origin, key).session).about()


def test_a_signed_request_is_good_for_that_request_once(lab, http, monkeypatch):
    attestor, path = lab.attestor(), "/api/v1/attestor/leases"
    body = canonical(attestor.offer.to_json())

    def status(header):
        return http.post(path, content=body, headers={"Authorization": header}).status_code

    honest = {
        "key": attestor.key,
        "origin": lab.origin,
        "method": "POST",
        "path": path,
        "body": body,
    }
    header = credential.sign(**honest)
    assert (status(header), status(header)) == (200, 401)
    for change in ({"origin": "elsewhere"}, {"method": "GET"}, {"path": "/"}, {"body": b"{}"}):
        assert status(credential.sign(**honest | change)) == 401
    forged = credential.sign(**honest).partition(".")[0] + "." + header.partition(".")[2]
    assert status(forged) == status("Attestor nonsense") == 401
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1e9)
        stale = credential.sign(**honest)
    assert status(stale) == 401
