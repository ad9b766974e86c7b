import time

import httpx
import pytest

from ledger.service import access, root, rotation
from ledger.web import sessions
from ledger.wire import MAX_REMARK_BYTES
from tests.pages.scene import Page
from tests.support import servers
from tests.support.commands import kledger


@pytest.fixture
def claim(lab):
    return lab.claim(by="reader")


@pytest.fixture
def form(lab, web, claim):
    """Sign in with a token that may do everything, and give a note's fields."""
    token = servers.token(lab.instance, "reader", *access.SCOPES)
    reply = web.post("/sign-in", data={"token": f" {token}\n"})
    assert token not in reply.headers["set-cookie"]
    assert {"httponly", "samesite=lax"} <= set(reply.headers["set-cookie"].lower().split("; "))
    csrf = Page(web.get(f"/runs/{claim}")).field("csrf")
    return {"csrf": csrf, "ref": claim, "type": "reproduced", "body": "Same\r\nhere 部分和."}


def test_a_note_and_a_report_are_vouched_for_and_can_be_withdrawn(lab, web, claim, form):
    assert web.post("/forms/note", data=form | {"observed": "94.5 µs"}).status_code == 303
    assert web.post("/forms/report", data=form).status_code == 303
    view = lab.ledger.show(claim)
    (note,) = view["notes"]
    assert (note["body"], note["observedNs"]) == ("Same\nhere 部分和.", 94_500)
    assert (note["vouchedFor"], view["reportCount"]) == ("reader", 1)
    assert web.post("/forms/withdraw", data={"ref": note["digest"]}).status_code == 403
    assert web.post("/forms/withdraw", data=form | {"ref": note["digest"]}).status_code == 303
    assert lab.ledger.show(claim)["notes"][0]["hidden"]


def test_a_browser_cannot_moderate_whatever_its_token_may_do(lab, web, claim, form):
    theirs = lab.backend.vouch("report", claim, {"body": "Not yours."})["statement"]
    assert web.post("/forms/withdraw", data=form | {"ref": theirs}).status_code == 403


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"observed": "fast"}, "is not a duration"),
        ({"evidenceUrl": "javascript:alert(1)"}, "https"),
        ({"type": "verified"}, "verified"),
        ({"ref": ""}, "ref"),
        ({"csrf": "é" * 64}, "earlier sign-in"),
        ({"csrf": ""}, "earlier sign-in"),
    ],
)
def test_a_refused_form_comes_back_as_it_was_typed(lab, web, form, fields, cause):
    size, reply = lab.size(), web.post("/forms/note", data=form | fields)
    assert reply.status_code == (403 if "csrf" in fields else 422)
    assert cause in Page(reply).text
    assert ("Same here 部分和." in Page(reply).text, lab.size()) == (True, size)


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://other.test"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_no_other_site_may_send_a_form(lab, web, form, headers):
    fields = form | {"token": servers.token(lab.instance, "other", "note")}
    for path in ("/forms/note", "/forms/withdraw", "/sign-in", "/sign-out"):
        assert "another site" in web.post(path, data=fields, headers=headers).text, path


def test_a_form_token_belongs_to_one_session(lab, web, form):
    web.post("/sign-in", data={"token": servers.token(lab.instance, "other", "note")})
    assert web.post("/forms/note", data=form).status_code == 403


def test_a_cookie_never_authorises_the_api(web, claim, form):
    asked = {"ref": claim, "type": "reproduced", "body": "x"}
    assert web.post("/api/v1/notes", json=asked).status_code == 401
    bearer = {"Authorization": f"Bearer {web.cookies[sessions.COOKIE]}"}
    assert web.post("/api/v1/notes", json=asked, headers=bearer).status_code == 401


def test_a_session_ends(lab, web, form, monkeypatch):
    cookie = web.cookies[sessions.COOKIE]
    another_server = sessions.Sessions(lab.instance)
    assert another_server.resume(cookie).name == "reader"
    hashed, expiry, mac = cookie.split(".")
    for forged in (f"{hashed}.{int(expiry) + 1}.{mac}", hashed, "..", "é.é.é"):
        assert another_server.resume(forged) is None
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: int(expiry) + 1)
        assert another_server.resume(cookie) is None
    assert web.post("/sign-out", data={}).status_code == 403
    web.post("/sign-out", data=form)
    assert not web.cookies
    with lab.instance.write(upkeep=True) as tx:
        access.revoke(tx, "reader")
    assert another_server.resume(cookie) is None


@pytest.mark.parametrize("target", ["//other.test", "/\\other.test", "/\t/x", "https://other.test"])
def test_signing_in_leads_only_to_this_site(lab, web, target):
    fields = {"token": servers.token(lab.instance, "reader", "read"), "next": target}
    assert web.post("/sign-in", data=fields).headers["location"] == "/"


def test_a_closed_ledger_opens_to_a_browser_that_signs_in(lab, claim):
    with (
        servers.serving(lab.instance, closed=True) as url,
        httpx.Client(base_url=url, trust_env=False, headers={"Accept": "text/html"}) as web,
    ):
        refused = web.get(f"/runs/{claim}")
        assert (refused.status_code, "Sign in with a token" in refused.text) == (401, True)
        assert web.post("/sign-in", data={"token": "kl_wrong"}).status_code == 403
        web.post("/sign-in", data={"token": servers.token(lab.instance, "reader", "read")})
        page = Page(web.get(f"/runs/{claim}"))
        assert web.get(f"/api/v1/proofs/{claim}").status_code == 200
        fields = {"csrf": page.field("csrf"), "ref": claim, "body": "x"}
        assert "lacks the scope" in web.post("/forms/report", data=fields).text


def test_over_tls_the_cookie_is_never_sent_in_the_clear(lab, web):
    fields = {"token": servers.token(lab.instance, "reader", "read")}
    headers = {"Origin": "https://ledger.test", "Sec-Fetch-Site": "same-origin"}
    assert "Secure" in web.post("/sign-in", data=fields, headers=headers).headers["set-cookie"]


def test_what_a_stolen_registrar_key_vouched_for_is_void(lab, web, claim, form):
    web.post("/forms/note", data=form | {"body": "Before the theft."})
    theft, key = lab.size(), lab.instance.key("registrar").public
    web.post("/forms/note", data=form | {"body": "After the theft."})
    lab.root_says("revocation", root.key_subject(key), key=str(key), reason="Lost", voidFrom=theft)
    shown = kledger("show", claim, "--ledger", lab.path).out
    for text in (Page(web.get(f"/runs/{claim}")).text, shown):
        assert ("Before the" in text, "After the" in text) == (True, False)
        assert "was compromised" in text


def test_bytes_that_are_gone_give_the_takedowns_own_reason(lab, web, claim):
    report = lab.backend.vouch("report", claim, {"body": "x"})["statement"]
    lab.backend.correct("takedown", report, "A court order.", None)
    lab.backend.correct("resolve", report, "Something else.", None)
    assert web.get(f"/api/v1/blobs/{report}").json()["detail"].endswith("A court order.")
    assert "Hidden by root: A court order." in Page(web.get(f"/reports/{claim}")).text
    assert "A court order." in kledger("show", claim, "--ledger", lab.path).out


def test_replacing_the_registrar_ends_the_cookies_that_its_key_could_make(lab, web, form):
    assert web.post("/forms/note", data=form).status_code == 303
    rotation.rotate(lab.instance, "registrar", compromised=True)
    assert "not signed in" in web.post("/forms/note", data=form).text


def test_a_form_that_is_malformed_or_too_large_is_refused(lab, web, form):
    size = lab.size()
    assert "not URL-encoded" in web.post("/forms/note", content=b"body=%ff").text
    assert web.post("/forms/note", data=form | dict.fromkeys(map(str, range(20)), "x")).is_error
    assert web.post("/forms/note", data=form | {"x": "x" * MAX_REMARK_BYTES}).status_code == 413
    assert lab.size() == size
    assert "too long" in web.get("/citations", params={"text": "x" * 4_001}).text


def test_a_form_leads_only_back_to_this_site(lab, web, form):
    form |= {"next": "//other.test"}
    filed = web.post("/forms/note", data=form).headers["location"]
    assert filed.startswith("/#")
    withdrawn = web.post("/forms/withdraw", data=form | {"ref": filed[2:]})
    assert withdrawn.headers["location"] == filed
