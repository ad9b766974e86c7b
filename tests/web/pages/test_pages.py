import csv
import html
import io
import re
import shlex
from xml.etree import ElementTree

import httpx
import pytest

from ledger.core.canonical import sha256
from ledger.core.keys import PrivateKey
from ledger.records.batch import Batch, Record
from ledger.service.auth.callers import Caller
from ledger.service.embedded import EmbeddedBackend
from ledger.service.read import kernelindex
from ledger.web.pages import code
from tests.support import examples, servers, shared, speedups
from tests.support.commands import kledger
from tests.support.scene import HOSTILE, Page, cited, populate, publish


def test_users_text_stays_text_on_every_page(lab, web):
    for path in [*populate(lab, HOSTILE), "/runs/%3Cimg%20src=x%3E", "/sign-in?next=/%22%3E%3Cimg"]:
        reply = web.get(path)
        assert reply.status_code == (404 if path.startswith("/runs/%") else 200), path
        page = Page(reply)
        assert all(src.startswith(("/static/", "/badges/")) for src in page.values("src")), path
        assert [tag for tag, _ in page.tags].count("script") == 1, path
        assert not page.values("style")
        assert "\u202e" not in reply.text
        policy = reply.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        closed = {"form-action 'self'", "base-uri 'none'", "frame-ancestors 'none'"}
        assert closed <= set(policy.split("; "))
    assert HOSTILE[:-1] in Page(web.get("/search?q=kind:implementation")).text


def test_every_link_leads_somewhere(lab, web):
    links = set()
    for path in populate(lab):
        page = Page(web.get(path))
        links.update(page.values("href") + page.values("src"))
    local = {link.partition("#")[0] for link in links if link.startswith("/")}
    local = {link for link in local if not link.startswith(("/sign-in?", "/log?"))}
    assert len(local) > 50
    for link in local:
        assert web.get(link, follow_redirects=True).status_code == 200, link


def test_a_revocations_reason_is_beside_its_key_and_its_job_leads_to_the_void_run(lab, web):
    attestor = lab.attestor()
    rerun = attestor.rerun(lab.claim())
    lab.revoke(attestor, voidFrom=0)
    assert "Reason: test" in Page(web.get("/attestors")).text
    assert f"/runs/{rerun}" in Page(web.get("/queue")).values("href")
    page = web.get(f"/runs/{rerun}").text
    assert ("<h1>Rerun of twice</h1>" in page, "a new rerun of its kernel" in page) == (True, True)


def test_a_leaderboard_and_a_search_for_its_kernels_lead_to_each_other(lab, web):
    lab.claim()
    links = Page(web.get("/leaderboards/double")).values("href")
    (link,) = (link for link in links if "kind%3Aimplementation" in link)
    assert "1 result" in Page(web.get(link)).text
    board = f"/leaderboards/{examples.OPERATION.digest}?gpu=H100"
    assert board in Page(web.get("/search?q=double on H100")).values("href")
    assert "<code>gpus:</code> is not a filter" in web.get("/search?q=gpus:l4").text


def test_a_runs_evidence(lab, web):
    claim = lab.claim()
    assert "this ledger has none" in Page(web.get(f"/runs/{claim}")).text
    attestor = lab.attestor()
    assert "must come within 10% (or 2 µs)" in Page(web.get(f"/runs/{claim}")).text
    attestor.rerun(claim, 104_000)
    index = lab.ledger.show(claim)["reruns"][0]["index"]
    page = Page(web.get(f"/runs/{claim}"))
    assert "confirmed 100 µs 104 µs (+4.0%) queued clock, net bound 104 µs alpha" in page.text
    assert f"/log?cursor={index + 1}#entry-{index}" in page.values("href")
    assert f"entry-{index}" in Page(web.get(f"/log?cursor={index + 1}")).values("id")
    assert "An attestor of a second operator" in page.text
    assert [tag for tag, _ in page.tags].count("circle") == 3
    assert f"/api/v1/proofs/{claim}" in page.values("href")


def test_a_boast_is_marked_beside_its_figure(lab, web):
    boast = lab.claim(50_000)
    lab.attestor().rerun(boast)
    marked = "50 µs latency, mean reported claim refuted (slower) 100 µs measured, 50 µs claimed"
    assert marked in Page(web.get(f"/runs/{boast}")).text


def test_a_claim_that_only_the_bound_belies_is_not_reproduced_and_not_refuted(lab, web):
    claim = lab.claim()
    lab.attestor().rerun(claim, hidden_ns=50_000)
    text = Page(web.get(f"/runs/{claim}")).text
    assert ("mean reported not reproduced" in text, "refuted" in text.lower()) == (True, False)


def test_the_real_pages_hold_what_kernelindex_shows(lab, web):
    lab.ledger.add(shared.path("seeds/records/run-21282.jsonl"), allow_missing=True)
    text = Page(web.get("/runs/171c367b30eb")).text
    for phrase in (
        "388.4 µs",
        "SOL 0.6329 · 1.52× reference · 20/20 cases faster",
        "source-native comparison · observed 2026-07-11",
        "Marked passed by the source",
        "SOL-ExecBench evaluation stack v1.1",
        "NVIDIA B200 (sm_100)",
        "a run with no source can never be rerun",
    ):
        assert phrase in text


def test_an_implementation_shows_its_rank_source_and_changes(lab, web):
    shared_lines = b"".join(b"a%d = 1\n" % n for n in range(20))
    publish(lab, shared_lines + b"old = 1\n")
    revision = publish(lab, shared_lines + b"new = 1\n")
    lab.claim(90_000)
    lab.claim(revision=revision)
    text = Page(web.get(f"/implementations/{revision.digest}")).text
    for phrase in ("#2 of 2", "21 lines", "⋯ 17 unchanged lines", "- old = 1 + new = 1"):
        assert phrase in text
    assert "reported on NVIDIA H100 80GB HBM3, for size=4096" in text


@pytest.mark.parametrize("padding", ["", "#" * code.MAX_HIGHLIGHTED_CHARS])
def test_code_cannot_hide_behind_a_carriage_return_or_become_markup(padding):
    lines = code.highlighted(f"# harmless\rrun('<b>')\n{padding}\n", "kernel.py")
    assert ("run" in lines[1], "<b>" in lines[1], len(lines)) == (True, False, 3)


@pytest.mark.parametrize(
    "padding", ["#" * (code.MAX_HIGHLIGHTED_LINE + 1), "#\n" * code.MAX_HIGHLIGHTED_CHARS], ids=len
)
def test_code_that_could_stall_a_lexer_is_left_plain(padding):
    assert "<span" in code.highlighted("pass\n", "kernel.py")[0]
    assert code.highlighted(f"pass\n{padding}", "kernel.py")[0] == "pass"


def test_the_badge_follows_the_record(lab, web):
    def badge(ref):
        reply = web.get(f"/badges/{ref}.svg")
        assert reply.headers["content-type"] == "image/svg+xml"
        return ElementTree.fromstring(reply.text).get("aria-label").split()[-1]

    claim, attestor = lab.claim(revision=publish(lab, b"x = 1\n", HOSTILE)), lab.attestor()
    seen = [badge(claim)]
    for step in (
        lambda: attestor.rerun(claim),
        lambda: attestor.rerun(claim, status="incorrect_numerical"),
        lambda: lab.ledger.retract(claim, reason="Wrong."),
    ):
        step()
        seen.append(badge(claim))
    assert seen == ["reported", "verified", "disputed", "retracted"]


def test_a_cohorts_csv_holds_no_formula(lab, web):
    claim = lab.claim(revision=publish(lab, b"x = 1\n", "=1+1"))
    (row,) = csv.DictReader(io.StringIO(web.get(f"/cohorts/{claim}?format=csv").text))
    assert (row["title"], row["run"]) == ("'=1+1", claim)


def test_notes_are_paged_and_counted(lab, web):
    claim, key = lab.claim(), PrivateKey()
    notes = [lab.sign(key, "note", claim, type="reproduced", body=f"n{n}") for n in range(75)]
    lab.add(statements=notes)
    view = lab.backend.run(claim)
    assert (view["noteCount"], len(view["attestations"])) == (75, kernelindex.LISTED)
    assert len(lab.ledger.show(claim)["notes"]) == 75
    seen, path = [], f"/runs/{claim}"
    while path:
        page = Page(web.get(path))
        seen += [attributes["id"] for tag, attributes in page.tags if tag == "article"]
        following = next((a["href"] for _, a in page.tags if a.get("rel") == "next"), "")
        path = following and f"/notes/{claim}?{following.partition('?')[2]}"
    assert seen == [note.digest for note in reversed(notes)]


def test_a_revisions_runs_are_paged_fastest_first(lab):
    times = list(range(1_000 + kernelindex.LISTED, 999, -1))
    lab.claim(times[0])
    lab.add(*(examples.run(ns) for ns in times[1:]))
    first = lab.backend.implementation(examples.revision().digest)
    rest = lab.backend.implementation(examples.revision().digest, cursor=first["next"])
    listed = [
        result["primary"]["value"] for view in (first, rest) for result in view["bestResults"]
    ]
    assert (listed, first["resultCount"], rest["next"]) == (times[::-1], len(times), None)


def test_search_fields_are_filters(lab, web):
    on_h100, on_l4 = lab.claim(), lab.claim(hardware=examples.L4)
    links = Page(web.get("/search?q=doub&gpu=NVIDIA+L4&kind=run&level=reported")).values("href")
    assert (f"/runs/{on_l4}" in links, f"/runs/{on_h100}" in links) == (True, False)
    assert web.get("/search", params={"q": "word " * 16}).status_code == 200
    assert web.get("/search", params={"q": "word " * 17}).status_code == 422


def test_errors_are_pages_for_browsers_and_problems_for_programs(lab, web):
    claims = lab.claim(), lab.claim()
    ambiguous = web.get("/runs/a-run")
    assert ambiguous.status_code == 422
    assert {f"/records/{claim}" for claim in claims} <= set(Page(ambiguous).values("href"))
    for path in ("/nowhere", "/runs/%00%ff", "/static/..%2Fapp.py", "/static/x", "/log?cursor=x"):
        reply = web.get(path)
        assert (reply.status_code in (404, 422), "<h1>" in reply.text) == (True, True), path
    assert web.get("/api/v1/runs/none").json()["status"] == 404


def test_an_amendment_is_shown_with_its_new_title_and_owner(lab, web):
    claim = lab.claim(by="squatter")
    lab.correct("retract", examples.revision().digest)
    lab.correct("amend", claim, owner="author", metadata={"name": "a-run", "title": "Honest"})
    text = Page(web.get(f"/runs/{claim}")).text
    for said in ("Honest", "Amended by root", "given to author", "by author, entry"):
        assert said in text
    assert "Retracted with its implementation" in text
    lab.correct("amend", examples.OPERATION.digest, metadata={"name": "double"})
    assert "Amended by root" in Page(web.get("/operations/double")).text


def test_a_runs_reruns_are_paged_and_none_is_lost(lab, web):
    claim, attestor = lab.claim(), lab.attestor()
    made = [attestor.rerun(claim, 200_000)]
    made += [attestor.rerun(claim, status="runtime_error") for _ in range(kernelindex.LISTED)]
    first, rest = (Page(web.get(f"/runs/{claim}?cursor={n}")) for n in (0, kernelindex.LISTED))
    listed = [[run for run in made if f"/runs/{run}" in p.values("href")] for p in (rest, first)]
    assert listed == [made[:1], made[1:]]
    assert f"?cursor={kernelindex.LISTED}#evidence" in first.values("href")
    assert "Earlier reruns" not in rest.text
    reply = web.get(f"/api/v1/runs/{claim}?cursor={kernelindex.LISTED}").json()
    assert ([rerun["run"] for rerun in reply["reruns"]], reply["rerunCount"]) == (made[:1], 21)
    assert "reported claim refuted (slower) 200 µs measured" in first.text
    assert f"1 differs, {kernelindex.LISTED} failed, 0 unanswered" in first.text


def test_a_project_is_credited_only_by_its_owner_or_an_import(lab):
    def credited(publisher, **beside):
        revision = examples.revision(f"# {publisher}\n".encode())
        batch = Batch([Record(revision, project="doubling", **beside)])
        EmbeddedBackend(lab.instance, Caller(publisher)).publish(batch)
        return lab.backend.implementation(revision.digest)["project"]

    lab.add(examples.PROJECT, by="maker")
    project = {"slug": "doubling", "name": "Doubling", "repositoryUrl": None}
    assert credited("maker") == credited("importer", source="board") == project
    assert credited("stranger") is None


def test_a_comment_cannot_pose_as_code_by_breaking_its_line(lab, web):
    revision = publish(lab, "# a\u2028check()\x85check()\n".encode())
    assert r"# a\u2028check()\x85check()" in web.get(f"/implementations/{revision.digest}").text


def test_links_and_commands_hold_behind_a_proxys_sub_path(lab):
    public, paths = "https://ledger.test/a/b", populate(lab)
    with (
        servers.serving(lab.instance, public_url=public, open_notes=1) as url,
        httpx.Client(base_url=url, trust_env=False, headers={"Accept": "text/html"}) as web,
    ):
        for path in paths:
            page = Page(reply := web.get(path))
            links = [link for name in ("href", "src", "action") for link in page.values(name)]
            assert [x for x in links if x.startswith("/") and not x.startswith("/a/b/")] == [], path
            for command in re.findall('<pre class="command">(kledger.*?)</pre>', reply.text):
                name, *words = shlex.split(html.unescape(command))[1:]
                assert name == "verify" or words[-2:] == ["--ledger", public], command
                assert kledger(name, *words, "--help").code == 0, command
        assert "Anyone may file a note" in web.get(paths[8]).text
        assert web.get("/api/v1/schema/openapi.json").json()["servers"] == [{"url": "/a/b"}]
        assert web.get("/records/double").headers["location"].startswith("/a/b/operations/")
        entered = web.post("/sign-in", data={"token": servers.token(lab.instance, "a", "read")})
        assert entered.headers["location"] == "/a/b/"
        assert "Path=/a/b;" in entered.headers["set-cookie"]


@pytest.mark.parametrize(
    ("name", "saved"), [("src/scan.py", "scan.py"), ('..\\"\r\nµ.py', "%22%0D%0A%C2%B5.py")]
)
def test_a_download_keeps_its_files_name(lab, web, name, saved):
    source = {"contentDigest": sha256(b"#"), "fileName": name}
    page = Page(web.get(f"/implementations/{publish(lab, b'#', source=source).digest}"))
    (link,) = (href for href in page.values("href") if "?name=" in href)
    assert web.get(link).headers["content-disposition"].endswith(f"filename*=UTF-8''{saved}")


def test_the_badge_shows_the_time_and_the_gpu_as_text(lab, web):
    claim = lab.claim(hardware=examples.L4 | {"product": "NVIDIA L4 <&>"})
    image = ElementTree.fromstring(web.get(f"/badges/{claim}.svg").text)
    assert image.get("aria-label") == "100 µs on L4 <&>: reported"


def test_a_speedup_is_shown_and_cited_with_its_baseline(lab, web):
    claim, attestor = speedups.claim(lab, 1.4), lab.attestor()
    assert "speed-ups must come within 10%" in web.get(f"/runs/{claim}").text
    speedups.answer(attestor, attestor.lease(claim), [139_000, 140_000, 141_000])
    over = f"over kernel {speedups.SLOWER.digest[7:19]}"
    assert f"1.400× {over} on NVIDIA H100" in cited(lab, claim)
    text = Page(web.get(f"/runs/{claim}")).text
    assert (f"{over} verified" in text, "1.375× to 1.425×" in text) == (True, True)


def test_a_speedup_over_a_reference_is_shown_and_cited_with_its_version(lab, web):
    version = speedups.admit_reference(lab, 140_000)
    claim, attestor = speedups.claim(lab, 1.4, "reference", version), lab.attestor()
    rerun = speedups.answer(attestor, attestor.lease(claim), [140_000] * 3)
    speedups.admit_reference(lab, 100_000)
    over = f"over the reference of problem version {version[7:19]}"
    assert f"1.400× {over} on NVIDIA H100" in cited(lab, claim)
    assert f"{over} verified" in Page(web.get(f"/runs/{claim}")).text
    assert over in Page(web.get(f"/runs/{rerun}")).text
