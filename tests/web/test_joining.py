"""Strangers sign in through a provider, make their own tokens, and publish from CI."""

import asyncio
import re
import secrets
import time

import httpx
import pytest
from litestar import Litestar, Request, get, post

import ledger
from ledger.core.errors import Forbidden, Invalid, Unauthenticated
from ledger.protocol.accounts import PublisherRequest, RemovalRequest
from ledger.records.batch import Batch, Record
from ledger.service.accounts import EmbeddedAccounts
from ledger.service.auth import accounts, tokens
from ledger.service.auth.callers import Caller
from ledger.service.auth.providers import calls, settings
from ledger.service.auth.providers.calls import ProviderFailed
from ledger.service.auth.providers.ci import CiProviders
from ledger.service.auth.providers.issuer import Issuer
from ledger.web import sessions
from tests.support import examples, providers, servers
from tests.support.commands import kledger
from tests.support.scene import Page

WORKFLOW = ".github/workflows/gate.yml"
JOB = {
    "repository": "maker/scanlib",
    "repository_id": "7",
    "ref": "refs/heads/main",
    "sha": "a" * 40,
    "workflow_ref": f"maker/scanlib/{WORKFLOW}@refs/heads/main",
    "event_name": "push",
}


@pytest.fixture(scope="module")
def issuer():
    with providers.issuer() as url:
        yield url


@pytest.fixture
def web(lab, issuer):
    with providers.serving(lab, providers.SETTINGS.format(issuer=issuer)) as browser:
        yield browser


def callback(web, issuer, subject="1001", login="Ada"):
    asked = web.get("/sign-in/lab?next=/queue").headers["location"]
    return providers.approve(issuer, asked, subject, preferred_username=login)


def sign_in(web, issuer, **who):
    assert web.get(callback(web, issuer, **who)).headers["location"] == "/queue"
    return web.get("/api/v1/whoami").json()["holder"]


def send(web, form, **fields):
    return web.post(f"/forms/{form}", data={"csrf": Page(web.get("/")).field("csrf"), **fields})


def make_token(web, name="laptop", days=30, scopes=("publish",)):
    reply = send(web, "tokens", name=name, days=days, **{f"scope.{each}": "on" for each in scopes})
    return found[0] if (found := re.search(r"kl_[\w-]+", reply.text)) else Page(reply).text


def own(lab, *words):
    return kledger(*words, "--ledger", lab.path, "--json").ok


def test_a_name_is_bound_to_the_providers_id_and_not_to_the_login(lab, web, issuer):
    first = sign_in(web, issuer)
    assert re.fullmatch("lab:ada:[0-9a-f]{16}", first)
    assert sign_in(web, issuer, login="renamed") == first
    assert sign_in(web, issuer, subject="1002") != first
    send(web, "note", ref=(claim := lab.claim()), type="reproduced", body="Same here.")
    assert "ada checked by lab" in Page(web.get(f"/runs/{claim}")).text
    assert (
        "only the person who signs in"
        in kledger("tokens", "create", first, "--ledger", lab.path).err
    )


def test_only_the_browser_that_began_a_sign_in_can_finish_it(web, issuer):
    theirs = callback(web, issuer)
    web.cookies.clear()
    assert web.get(theirs).status_code == 403
    ours = httpx.URL(callback(web, issuer))
    assert web.get(theirs).status_code == 403
    # With the right state, another attempt's code still gives an ID token with another nonce.
    swapped = ours.copy_set_param("code", httpx.URL(theirs).params["code"])
    assert web.get(swapped).status_code == 403
    assert web.get("/account").status_code == 401


def test_github_gives_a_name_with_its_public_number(lab):
    @post("/login/oauth/access_token", status_code=200)
    async def redeem(request: Request) -> dict[str, str]:
        form = await request.form()
        is_right = (form["code"], form["client_secret"]) == ("right", "s") and form["code_verifier"]
        return {"access_token": "t"} if is_right else {"error": "bad_verification_code"}

    @get("/user")
    async def user() -> dict[str, object]:
        return {"id": 583231, "login": "Octocat"}

    terms = '[sign_in.github]\nkind="github"\nurl="{0}"\napi_url="{0}"\n'
    terms += 'client_id="c"\nclient_secret="s"'
    with (
        servers.hosting(Litestar([redeem, user], logging_config=None)) as github,
        providers.serving(lab, terms.format(github)) as web,
    ):
        state = httpx.URL(web.get("/sign-in/github").headers["location"]).params["state"]
        assert web.get(f"/sign-in/github/callback?state={state}&code=wrong").status_code == 403
        assert web.get("/sign-in/github/callback?state=another&code=right").status_code == 403
        web.get(f"/sign-in/github/callback?state={state}&code=right")
        assert web.get("/api/v1/whoami").json()["holder"] == "github:octocat:583231"


def test_a_sign_in_ends_when_its_time_is_up_or_the_registrar_is_rotated(
    lab, web, issuer, monkeypatch
):
    sign_in(web, issuer)
    own(lab, "keys", "rotate", "registrar")
    assert web.get("/account").status_code == 401
    sign_in(web, issuer)
    monkeypatch.setattr(sessions, "timestamp", lambda: tokens.after(12 * 3_600))
    assert web.get("/account").status_code == 401


def test_an_issuer_must_name_itself_as_the_operator_did(issuer):
    with pytest.raises(ProviderFailed, match="calls itself"):
        asyncio.run(Issuer(f"{issuer}/").published())


@pytest.mark.parametrize("claim", [{"exp": 1_700_000_000}, {"iss": "https://another.test"}])
def test_an_id_token_must_be_in_date_and_name_its_issuer(issuer, claim):
    token = providers.id_token(issuer, "ledger", **claim)
    with pytest.raises(Unauthenticated, match=next(iter(claim))):
        asyncio.run(Issuer(issuer).verify(token, "ledger"))


def test_people_make_and_revoke_tokens_within_their_scopes_and_quotas(lab, web, issuer):
    holder = sign_in(web, issuer)
    own(lab, "quotas", "*", "tokens=1", "tokenDays=40")
    assert "lacks the scope moderate" in make_token(web, scopes=["moderate"])
    assert "at most 40 days" in make_token(web, days=41)
    with ledger.connect(str(web.base_url), token=make_token(web)) as theirs:
        assert "used up the quota" in make_token(web, "second")
        theirs.add(examples.PROJECT.value)
        assert lab.ledger.show("doubling")["published"]["by"] == holder
        own(lab, "accounts", holder, "--suspend")
        with pytest.raises(Forbidden, match="lacks the scope"):
            theirs.add(examples.PROTOCOL.value)
        own(lab, "accounts", holder, "--scope", "publish,tokens")
        send(web, "tokens/revoke", id=Page(web.get("/account")).field("id"))
        with pytest.raises(Unauthenticated):
            theirs.add(examples.PROTOCOL.value)


def test_a_token_makes_none_that_outlives_it_and_sees_only_its_holders(lab, url, monkeypatch):
    other = own(lab, "tokens", "create", "other")
    parent = own(lab, "tokens", "create", "maker", "--scope", "tokens,note", "--expires", "2d")
    monkeypatch.setenv("KLEDGER", url)
    monkeypatch.setenv("KLEDGER_TOKEN", parent["token"])
    assert "cannot outlive" in kledger("tokens", "create", "child", "--expires", "30d").err
    child = kledger("tokens", "create", "child", "--json").ok
    assert [child[x] for x in ("holder", "scopes", "expiresAt")] == [
        "maker",
        ["note"],
        parent["expiresAt"],
    ]
    assert {each["holder"] for each in kledger("tokens", "--json").ok["tokens"]} == {"maker"}
    assert kledger("tokens", "revoke", other["id"]).code == 1


def test_an_operators_token_makes_none_that_outlives_it_either(lab, url, monkeypatch):
    parent = own(lab, "tokens", "create", "admin", "--scope", "operate", "--expires", "2d")
    monkeypatch.setenv("KLEDGER", url)
    monkeypatch.setenv("KLEDGER_TOKEN", parent["token"])
    assert "cannot outlive" in kledger("tokens", "create", "ci", "--expires", "30d").err
    assert kledger("tokens", "create", "ci", "--json").ok["expiresAt"] == parent["expiresAt"]


def test_a_token_expires(lab, http):
    token = own(lab, "tokens", "create", "brief", "--expires", "1s")["token"]
    time.sleep(1.1)
    assert (
        http.get("/api/v1/ledger", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    )


def test_an_account_is_no_invitation_to_a_closed_ledger(lab, issuer):
    with providers.serving(lab, providers.SETTINGS.format(issuer=issuer), closed=True) as web:
        web.get(callback(web, issuer))
        assert web.get("/queue").status_code == 403
        own(lab, "accounts", own(lab, "accounts")["accounts"][0]["holder"], "--scope", "read")
        assert web.get("/queue").status_code == 200


@pytest.fixture
def exchange(web, issuer, monkeypatch):
    """A person trusts a workflow. Then a job with these claims asks for a token."""
    holder, url = sign_in(web, issuer), str(web.base_url).rstrip("/")
    where = {"repository": "Maker/scanlib", "workflow": WORKFLOW, "ref": "refs/heads/*"}
    assert send(web, "publishers", provider="actions", **where).status_code == 303

    def exchange(audience=url, signer=issuer, alter=str, holder=holder, **claims):
        stated = JOB | {"jti": secrets.token_hex(8)} | claims
        monkeypatch.setenv(
            "KLEDGER_ID_TOKEN", alter(providers.id_token(signer, audience, **stated))
        )
        return kledger("tokens", "exchange", holder, "--ledger", url, "--json")

    return exchange


def test_a_ci_job_publishes_with_no_secret_and_the_log_names_its_commit(lab, web, issuer, exchange):
    with ledger.connect(str(web.base_url), token=exchange(jti="once").ok["token"]) as job:
        job.add(examples.PROJECT.value)
        build = {"issuer": issuer, "repository": "maker/scanlib", "commit": "a" * 40}
        assert job.show("doubling")["published"]["build"] == build | {"workflow": WORKFLOW}
        assert lab.verified("doubling")["level"] == "reported"
        assert "exchanged already" in exchange(jti="once").err
        assert "not the repository that had this name" in exchange(repository_id="8").err
        send(web, "publishers/remove", id=own(lab, "publishers")["publishers"][0]["id"])
        with pytest.raises(Unauthenticated):
            job.add(examples.PROTOCOL.value)


def trust(web, **changes):
    where = {"repository": "maker/scanlib", "workflow": WORKFLOW, "ref": "refs/*"}
    return send(web, "publishers", **{"provider": "actions", **where, **changes})


@pytest.mark.parametrize("is_added_first", [True, False])
def test_a_repositorys_pin_outlasts_the_workflow_that_set_it(lab, web, exchange, is_added_first):
    steps = [lambda: exchange().ok, lambda: trust(web)]
    for step in steps[::-1] if is_added_first else steps:
        step()
    send(web, "publishers/remove", id=own(lab, "publishers")["publishers"][0]["id"])
    assert "not the repository that had this name" in exchange(repository_id="8").err


def test_a_github_workflow_may_be_named_by_its_file_alone(web, exchange):
    trust(web, workflow="other.yml")
    assert exchange(workflow_ref="maker/scanlib/.github/workflows/other.yml@refs/heads/main").ok


def test_a_ci_jobs_token_lasts_an_hour(exchange):
    assert tokens.after(3_500) < exchange().ok["expiresAt"] <= tokens.after(3_600)


def test_people_trust_workflows_within_their_scopes_and_quota_and_remove_only_their_own(lab):
    def desk(name, **how):
        return EmbeddedAccounts(lab.instance, Caller(name, frozenset({"tokens", "note"}), **how))

    def request(*scopes):
        return PublisherRequest("actions", "maker/scanlib", WORKFLOW, "refs/*", scopes=scopes)

    own(lab, "quotas", "*", "tokens=1")
    ada = desk("lab:ada:1", in_person=True)
    for asker, scope, message in [
        (ada, "publish", "lacks the scope"),
        (ada, "tokens", "cannot have `tokens`"),
        (desk("lab:ada:1"), "note", "sign in through your provider"),
    ]:
        with pytest.raises(Invalid, match=message):
            asker.add_publisher(request(scope))
    made = ada.add_publisher(request("note"))
    with pytest.raises(Forbidden, match="at most 1 workflows"):
        ada.add_publisher(request("note"))
    with pytest.raises(Invalid, match="no trusted publisher has"):
        desk("lab:other:2", in_person=True).remove_publisher(RemovalRequest(made["id"]))


def test_a_gitlab_job_is_known_by_gitlabs_claims(issuer):
    claims = {"project_path": "maker/scanlib", "project_id": "7", "sha": "a" * 40, "jti": "1"}
    claims |= {"ref": "main", "ref_path": "refs/heads/main", "pipeline_source": "push"}

    def job(project):
        defined = f"gitlab.test/{project}//.gitlab-ci.yml@refs/heads/main"
        token = providers.id_token(issuer, "ledger", **claims, ci_config_ref_uri=defined)
        return asyncio.run(
            CiProviders({"lab": settings.CiTerms("gitlab", issuer)}).job(token, "ledger")
        )

    found = job("maker/scanlib")
    assert (found.build.workflow, found.ref) == (".gitlab-ci.yml", "refs/heads/main")
    with pytest.raises(Forbidden, match="defined outside"):
        job("thief/maker/scanlib")


def test_no_other_job_gets_a_token(exchange):
    def of(repository="maker/scanlib", workflow=WORKFLOW, ref="refs/heads/main"):
        return {
            "repository": repository,
            "ref": ref,
            "workflow_ref": f"{repository}/{workflow}@{ref}",
        }

    with providers.issuer() as stranger:
        assert "takes no ID tokens of" in exchange(signer=stranger).err
    for changes, message in [
        ({"audience": "https://another.test"}, "not a current ID token"),
        ({"alter": lambda token: token[:-12] + "A" * 12}, "not a current ID token"),
        ({"alter": lambda token: "kl_a-secret"}, "not an ID token"),
        ({"sha": "main"}, "not the ID token of a CI job"),
        ({"holder": "someone-else"}, "does not trust"),
        (of(repository="thief/scanlib"), "does not trust"),
        (of(workflow="other.yml"), "does not trust"),
        (of(ref="refs/pull/1/merge"), "does not trust"),
        ({"workflow_ref": f"thief/x/{WORKFLOW}@refs/heads/main"}, "defined outside"),
        ({"event_name": "pull_request_target"}, "other code than its commit's"),
    ]:
        done = exchange(**changes)
        assert (done.code, message in done.err) == (1, True), done.err


def test_no_client_can_name_a_build():
    sent = Batch([Record(examples.PROJECT)]).to_json()
    sent["records"][0]["build"] = {"repository": "pytorch/pytorch"}
    with pytest.raises(Invalid, match="unknown field 'build'"):
        Batch.parse(sent)


def test_a_provider_must_be_reached_over_tls(tmp_path):
    (tmp_path / "p.toml").write_text(providers.SETTINGS.format(issuer="http://id.example.org"))
    with pytest.raises(Invalid, match="expected an https"):
        settings.read(tmp_path / "p.toml")


def test_a_providers_name_cannot_pass_for_part_of_a_holders(tmp_path):
    terms = providers.SETTINGS.format(issuer="https://id.test")
    (tmp_path / "p.toml").write_text(terms.replace("sign_in.lab", 'sign_in."github:octocat"'))
    with pytest.raises(Invalid, match="a provider's name is"):
        settings.read(tmp_path / "p.toml")


def test_a_new_provider_under_an_old_name_gets_nobodys_account(lab):
    first, second = (accounts.Identity(f"https://{host}.test", "7", "ada", 7) for host in "ab")
    with lab.instance.write() as tx:
        accounts.join(tx, "github", first, ["note"])
        with pytest.raises(Forbidden, match="someone of another provider"):
            accounts.join(tx, "github", second, ["note"])


def test_a_providers_reply_has_a_limit(issuer, monkeypatch):
    monkeypatch.setattr(calls, "MAX_REPLY_BYTES", 100)
    with pytest.raises(ProviderFailed, match="longer than 100 bytes"):
        asyncio.run(calls.call(f"{issuer}/.well-known/openid-configuration", dict))
