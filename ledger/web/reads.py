"""The API's reads. A `ref` is a digest, a unique prefix, a slug or an upstream id."""

import json
from typing import Annotated, Literal

from litestar import Response, get, post
from litestar.concurrency import sync_to_thread
from litestar.params import FromPath, FromQuery, QueryParameter

from ledger import citing
from ledger.backend import MAX_PAGE
from ledger.core.canonical import MAX_SAFE_INTEGER, Json
from ledger.service import overviews
from ledger.web.openapi import body
from ledger.web.responses import immutable
from ledger.web.site import Req, address, json_body, ledger, site

Cursor = Annotated[
    int | None, QueryParameter(ge=0, le=MAX_SAFE_INTEGER, description="A reply's `next`.")
]
TreeSize = Annotated[
    int | None,
    QueryParameter(
        name="treeSize", ge=1, le=MAX_SAFE_INTEGER, description="By default, the log's size now."
    ),
]
Limit = Annotated[int, QueryParameter(description=f"From 1 to {MAX_PAGE}.")]


def reference(path: str) -> str:
    """An upstream id may hold slashes, so a reference is the whole rest of the path."""
    return path.removeprefix("/")


@get("/ledger", sync_to_thread=True)
def about(request: Req) -> Json:
    """The trust file that the ledger offers, its size, its problems and its attestors."""
    return ledger(request).about()


@get("/root", sync_to_thread=True)
def root_chain(request: Req) -> Json:
    """Every statement of the root key, in order."""
    chain = ledger(request).root_chain()
    items = [{"index": e.index, "entry": e.entry, "body": json.loads(e.body or b"")} for e in chain]
    return {"entries": items}


@get("/records", sync_to_thread=True)
def records(
    request: Req, kind: FromQuery[str | None] = None, cursor: Cursor = None, limit: Limit = 100
) -> Json:
    """Whole manifests, newest first."""
    return ledger(request).records(kind, cursor, limit)


@get("/records/{digest:str}")
async def record(request: Req, digest: FromPath[str]) -> Response[bytes]:
    """A record's canonical identity bytes, whose sha256 is its digest."""
    return immutable(request, digest, await site(request).records.ask(digest), "application/json")


@get("/blobs/{digest:str}", sync_to_thread=True, media_type="application/octet-stream")
def blob(request: Req, digest: FromPath[str]) -> Response[bytes]:
    """Any other hashed bytes: a file, a whole manifest, an envelope or a signed payload."""
    return immutable(request, digest, ledger(request).blob(digest), "application/octet-stream")


@post("/held", status_code=200, operation_class=body("requests#/$defs/held"))
async def held(request: Req) -> Json:
    """Which of these records are held, and their kinds."""
    asked = await json_body(request, "held")
    return {"held": await sync_to_thread(ledger(request).held, asked["digests"])}


@get("/refs/{ref:path}", sync_to_thread=True)
def resolve(request: Req, ref: FromPath[str], remark: FromQuery[bool] = False) -> Json:
    """The digest of a record or, with `remark`, of a note or a report."""
    return {"digest": ledger(request).resolve(reference(ref), remark)}


@get("/evidence/{ref:path}", sync_to_thread=True)
def evidence(request: Req, ref: FromPath[str]) -> Json:
    """Any record with its level, reruns, rank and notes, as `kledger show --json` prints it."""
    return ledger(request).show(reference(ref))


@get("/runs/{ref:path}", sync_to_thread=True)
def run(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Json:
    """A run, in the shape of KernelIndex's reply. `cursor` skips so many of its newest reruns."""
    return ledger(request).run(reference(ref), cursor)


@get("/implementations/{ref:path}", sync_to_thread=True)
def implementation(
    request: Req,
    ref: FromPath[str],
    include: FromQuery[Literal["source"] | None] = None,
    cursor: Cursor = None,
) -> Json:
    """A revision, in the shape of KernelIndex's reply. `include=source` adds its code and diff."""
    return ledger(request).implementation(reference(ref), include == "source", cursor)


@get("/notes/{ref:path}", sync_to_thread=True)
def notes(request: Req, ref: FromPath[str], cursor: Cursor = None, limit: Limit = 100) -> Json:
    """The notes on a record. The first page holds the newest, in log order."""
    return ledger(request).remarks("note", reference(ref), cursor, limit)


@get("/reports/{ref:path}", sync_to_thread=True)
def reports(request: Req, ref: FromPath[str], cursor: Cursor = None, limit: Limit = 100) -> Json:
    """The reports on a record, likewise."""
    return ledger(request).remarks("report", reference(ref), cursor, limit)


@get("/operations/{ref:path}", sync_to_thread=True)
def operation(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Json:
    """An operation's cohorts, each with its leaders and its record over time."""
    with site(request).instance.read() as tx:
        return overviews.operation(tx, reference(ref), cursor or 0)


@get("/comparisons", sync_to_thread=True)
def comparison(request: Req, refs: FromQuery[str]) -> Json:
    """Runs side by side, or why they cannot be compared. `refs` are joined by commas."""
    return ledger(request).compare(refs.split(","))


@get("/citations/{ref:path}", sync_to_thread=True)
def citation(request: Req, ref: FromPath[str], size: TreeSize = None) -> Json:
    """A record's citation as `text`, `bibtex` and `csl`, with the facts that it states."""
    return citing.cite(ledger(request).citation(reference(ref), size), address(request))


@get("/cohorts/{ref:path}", sync_to_thread=True)
def cohort(request: Req, ref: FromPath[str], cursor: Cursor = None, limit: Limit = 100) -> Json:
    """The ranking that a run belongs to, best first."""
    return ledger(request).cohort(reference(ref), cursor, limit)


@get("/search", sync_to_thread=True)
def search(request: Req, q: FromQuery[str] = "", cursor: Cursor = None, limit: Limit = 25) -> Json:
    """Records by words, by digest, or by filters such as `gpu:h100` and `level:verified`."""
    return ledger(request).search(q, cursor, limit)


@get("/proofs/{ref:path}", sync_to_thread=True)
def proof(request: Req, ref: FromPath[str]) -> Json:
    """One file from which `kledger verify` checks a record's level offline."""
    return ledger(request).proof(reference(ref))


@get("/jobs", sync_to_thread=True)
def jobs(
    request: Req,
    in_state: Annotated[str | None, QueryParameter(name="state")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Json:
    """Rerun jobs, newest first."""
    found = ledger(request).jobs(in_state, cursor, limit)
    return {"jobs": found, "next": found[-1]["id"] if len(found) == limit else None}


@get("/jobs/{job_id:int}", sync_to_thread=True)
def job(request: Req, job_id: FromPath[int]) -> Json:
    """One job, with its outcome once it is done."""
    return ledger(request).job(job_id)


ROUTES = (
    about,
    root_chain,
    records,
    record,
    blob,
    held,
    resolve,
    evidence,
    run,
    implementation,
    notes,
    reports,
    operation,
    comparison,
    citation,
    cohort,
    search,
    proof,
    jobs,
    job,
)
