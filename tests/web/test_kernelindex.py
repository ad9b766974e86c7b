"""The replies that KernelIndex's clients read."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonschema
import pytest

from ledger.core.canonical import sha256
from ledger.records.batch import Batch, Record
from ledger.records.quantities import timestamp
from tests.support import examples, scene, shared

# Release 0.1.0 gave these fields another type, and its clients must go on working.
OURS = {"lifecycle", "sourceCode.attribution", "sourceCode.language"}


def test_runs_are_listed_by_when_they_were_observed_and_can_be_filtered(lab, http):
    days = [lab.claim(observedAt=f"2026-02-0{day}T00:00:00Z") for day in (2, 3, 1)]
    failed = lab.claim(hardware=examples.L4, status="timeout")

    def listed(**query):
        reply = http.get("/api/v1/runs", params=query).raise_for_status().json()
        return [run["digest"] for run in reply["runs"]], reply["nextCursor"]

    first, cursor = listed(limit=2, operation="double")
    assert (first, listed(limit=2, cursor=cursor)) == (
        [days[1], days[0]],
        ([days[2], failed], None),
    )
    assert listed(status="timeout") == listed(hardware="NVIDIA L4") == ([failed], None)
    assert (listed(since="2026-02-03T00:00:00Z")[0], listed(source="x")[0]) == ([days[1]], [])
    assert http.get("/api/v1/runs?cursor=x").status_code == 422
    (operation,) = http.get("/api/v1/operations?family=elementwise").json()["operations"]
    assert (operation["slug"], operation["workloads"], operation["runs"]) == ("double", 1, 3)


def days_ago(days):
    return timestamp(datetime.now(UTC) - timedelta(days=days))


def get(http, path, **query):
    return http.get(f"/api/v1/{path}", params=query).raise_for_status().json()


def post(http, path, **body):
    return http.post(f"/api/v1/{path}", json=body).raise_for_status().json()


def test_a_request_resolves_to_the_best_kernels_that_its_policy_allows(lab, http):
    unknown = scene.publish(lab, b"# fast\n", licensing={})
    licensed = scene.publish(lab, b"# slow\n", licensing={"concluded": "Apache-2.0"})
    fast, slow = lab.claim(revision=unknown), lab.claim(200_000, revision=licensed)
    lab.ledger.retract(lab.claim(10_000, revision=licensed), reason="A typing mistake.")
    rerun = lab.attestor().rerun(fast)
    elsewhere = lab.claim(revision=licensed, hardware=examples.L4)
    small = lab.claim(revision=licensed, workloadDigest=examples.CASES[0].digest)

    def listed(reply):
        return [[run["runId"] for run in reply["groups"][name]] for name in ("exact", "reported")]

    def resolved(**asked):
        return listed(post(http, "resolve/kernel", **{"query": "double"} | asked))

    found = post(http, "resolve/kernel", query="double on H100")
    assert (found["mode"], listed(found)) == ("exact", [[rerun], [fast, slow]])
    assert (found["bestVerified"]["runId"], found["bestDeployable"]["runId"]) == (rerun, slow)
    assert resolved(policy={"license": "apache2"}) == [[slow], []]
    assert resolved(policy={"minimumTrust": "verified"}) == [[rerun], [fast]]
    assert resolved(policy={"installableRequired": True}) == [[], []]
    assert resolved(environment={"hardwareProduct": "NVIDIA L4"}) == [[elsewhere], []]
    axes = examples.CASES[0].spec["axes"]
    assert resolved(operation={"axes": axes}) == [[small], []]
    assert resolved(query=f"double size={axes['size']}") == [[small], []]
    asked = [
        {},
        {"query": "double size=7"},
        {"query": "double", "environment": {"dtype": "int8"}},
        {"operation": {"family": "elementwise"}},
    ]
    answers = post(http, "resolve/kernel/batch", requests=asked)["results"]
    assert [answer["mode"] for answer in answers] == ["none", "none", "none", "exact"]
    assert "choose from" in answers[1]["interpretation"]
    assert http.post("/api/v1/resolve/kernel/batch", json={"requests": [{}] * 21}).is_client_error


def test_a_comparison_names_what_differs_and_keeps_each_standing(lab, http):
    first, second, elsewhere = lab.claim(), lab.claim(150_000), lab.claim(hardware=examples.L4)
    lab.ledger.retract(second, reason="A typing mistake.")
    same = post(http, "compare", runs=[first, second])
    assert [(run["rank"], run["lifecycle"]) for run in same["runs"]] == [
        (1, "active"),
        (None, "retracted"),
    ]
    apart = post(http, "compare", runs=[first, elsewhere])
    assert (same["comparable"], apart["firstMaterialMismatch"]) == (True, "environment")
    assert [field["field"] for field in apart["fields"] if field["differs"]] == ["environment"]
    assert http.post("/api/v1/compare", json={"runs": [first, "absent"]}).status_code == 404


def test_runs_are_counted_by_gpu_source_and_family(lab, http):
    lab.claim(hardware=examples.L4)
    runs = [examples.run(), examples.run(200_000), examples.run(status="timeout")]
    lab.claim()
    lab.backend.publish(Batch([Record(run, source="board") for run in runs]))
    counted = [(gpu["slug"], gpu["kernelRuns"]) for gpu in get(http, "hardware")["hardware"]]
    assert counted == [("h100", 3), ("l4", 1)]
    (source,) = get(http, "sources")["sources"]
    assert (source["slug"], source["runs"], source["indexed"]) == ("board", 2, 3)
    rows = [{"family": "elementwise", "runs": [3, 1], "total": 4}]
    assert get(http, "coverage")["hero"] == {"gpus": ["H100", "L4"], "rows": rows}


def test_the_feed_tells_of_recent_records_imports_and_corrections(lab, http):
    times = {50: 500_000, 40: 400_000, 20: 300_000, 10: 350_000, 5: 150_000}
    runs = [examples.run(ns, observedAt=days_ago(days)) for days, ns in times.items()]
    mistaken = lab.claim()
    lab.backend.publish(Batch([Record(run, source="board") for run in runs]))
    lab.ledger.retract(mistaken, reason="A typing mistake.")

    def entries(**query):
        return [entry for day in get(http, "feed", **query)["days"] for entry in day["entries"]]

    correction, imported, *records = entries()
    assert (correction["runId"], correction["reason"]) == (mistaken, "A typing mistake.")
    assert (imported["runs"], imported["firstRecords"], imported["hardware"]) == (5, 1, ["H100"])
    assert [(each["runId"], each["improvementPct"]) for each in records] == [
        (runs[4].digest, 50),
        (runs[2].digest, 25),
    ]
    assert (len(entries(since=days_ago(7))), entries(since=days_ago(-1))) == (3, [])
    assert http.get("/api/v1/feed?since=soon").status_code == 422


def test_a_project_lists_the_records_that_it_holds(lab, http):
    ours = examples.revision(b"# ours\n")
    lab.backend.publish(Batch([Record(ours, project="doubling")]))
    beaten = lab.claim(200_000, observedAt=days_ago(2))
    best = lab.claim(revision=ours, observedAt=days_ago(1))
    lab.claim(150_000, revision=ours, observedAt=days_ago(0))
    reply = get(http, "projects/doubling")
    (record,) = reply["records"]
    assert [step["runId"] for step in record["history"]] == [best, beaten]
    assert (reply["stats"]["runs"], len(reply["implementations"])) == (2, 1)


def test_a_ranked_run_may_name_records_that_are_not_stored(lab, http):
    absent = {f"{part}Digest": sha256(part.encode()) for part in ("implementation", "environment")}
    lab.claim()
    runs = [examples.run(ns, observedAt=days_ago(ns), **absent) for ns in (2, 1)]
    lab.add(*runs, allow_missing=True)
    assert post(http, "compare", runs=[run.digest for run in runs])["comparable"]
    assert post(http, "resolve/kernel", query="double")["groups"]["exact"]
    assert get(http, "feed")["days"][0]["entries"][0]["runId"] == runs[1].digest


def test_a_real_record_fits_the_published_document(lab, http):
    if not (path := os.environ.get("KERNELINDEX_OPENAPI")):
        pytest.skip("set $KERNELINDEX_OPENAPI to the path of KernelIndex's openapi.json")
    routes = json.loads(Path(path).read_text())["paths"]
    lab.ledger.import_("kernelindex", shared.path("data/kernelindex-catalog.jsonl.zst"))
    lab.ledger.import_("kernelbot", shared.path("data/kernelbot/rows.jsonl"))
    on_board = http.get("/api/v1/runs?operation=prefixsum_v2&limit=1000").json()["runs"]
    run = next(run for run in on_board if run["sourceAvailable"])
    lab.damaged = True  # Not so, but checking the whole catalogue again takes long.
    lab.ledger.note(run["digest"], type="reproduced", body="Same here.", author="A reader")
    other = next(each for each in on_board if each != run)
    lab.ledger.retract(other["digest"], reason="A typing mistake.")
    for days, ns in ((2, 200_000), (1, 100_000)):
        lab.claim(ns, observedAt=days_ago(days))
    revision = get(http, f"implementations/{run['implementation']}", include="source")
    queries = [{"query": words} for words in ("prefix sum on L4", "rmsnorm", "nothing")]
    replies = {
        **{
            f"/{n}": get(http, n) for n in ("runs", "operations", "hardware", "sources", "coverage")
        },
        "/feed": get(http, "feed"),
        "/runs/{idOrDigest}": get(http, f"runs/{run['digest']}"),
        "/implementations/{idOrSlug}": revision,
        "/projects/{slug}": get(http, "projects/flashinfer-baseline"),
        "/compare": post(http, "compare", runs=[run["digest"], other["digest"]]),
        "/resolve/kernel": post(http, "resolve/kernel", **queries[0]),
        "/resolve/kernel/batch": post(http, "resolve/kernel/batch", requests=queries),
    }
    modes = [each["mode"] for each in replies["/resolve/kernel/batch"]["results"]]
    kinds = {entry["kind"] for day in replies["/feed"]["days"] for entry in day["entries"]}
    assert (modes, kinds) == (["exact", "chooser", "none"], {"record", "import", "correction"})
    assert replies["/projects/{slug}"]["records"]
    for route, reply in replies.items():
        (method,) = routes[route].values()
        schema = method["responses"]["200"]["content"]["application/json"]["schema"]
        errors = jsonschema.Draft202012Validator(schema).iter_errors(reply)
        found = {".".join(map(str, error.path)): error.message[:100] for error in errors}
        assert {place: why for place, why in found.items() if place not in OURS} == {}, route
