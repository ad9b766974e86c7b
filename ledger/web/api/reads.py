"""The API's reads. A `ref` is a digest, a unique prefix, a slug or an upstream id."""

import json
from itertools import takewhile
from typing import Annotated, Literal

from litestar import Response, get, post
from litestar.concurrency import sync_to_thread
from litestar.params import FromPath, FromQuery, QueryParameter

from ledger.core.canonical import MAX_SAFE_INTEGER, Json
from ledger.protocol.backend import MAX_PAGE, one_of
from ledger.protocol.replies.about import About, RootChain
from ledger.protocol.replies.citations import Citation
from ledger.protocol.replies.coverage import Coverage
from ledger.protocol.replies.history import RemarksOfRecord
from ledger.protocol.replies.jobs import JobPage, JobView
from ledger.protocol.replies.kernelindex import RevisionDetail, RunDetail
from ledger.protocol.replies.lists import (
    CohortPage,
    Comparison,
    OperationView,
    RecordPage,
    SearchPage,
)
from ledger.protocol.replies.records import RecordView, Resolved, StoredKinds
from ledger.protocol.requests import StoredRequest
from ledger.records.entry import AnyLogged
from ledger.records.predicates import PolicyAdoption
from ledger.records.states import JOB_STATES
from ledger.service.read import operations
from ledger.service.read.content import identity_bytes
from ledger.web.api.openapi import body
from ledger.web.bodies import request_body
from ledger.web.responses import immutable
from ledger.web.site import Req, address, ledger, site
from ledger.workflows import citing

Cursor = Annotated[
    int | None, QueryParameter(ge=0, le=MAX_SAFE_INTEGER, description="A reply's `next`.")
]
TreeSize = Annotated[
    int | None,
    QueryParameter(
        name="treeSize", ge=1, le=MAX_SAFE_INTEGER, description="By default, the log's size now."
    ),
]
InState = Annotated[str | None, QueryParameter(name="state")]
Limit = Annotated[int, QueryParameter(description=f"From 1 to {MAX_PAGE}.")]


def reference(path: str) -> str:
    """An upstream id may contain slashes, so a reference is the whole rest of the path."""
    return path.removeprefix("/")


@get("/ledger", sync_to_thread=True)
def about(request: Req) -> About:
    """The trust file that the ledger offers, its size, its problems and its attestors."""
    return ledger(request).about()


@get("/root", sync_to_thread=True)
def root_chain(request: Req, policy: FromQuery[int] = 1) -> RootChain:
    """The root's statements in order, up to where it adopted a later policy than the reader knows.

    A reader refuses a chain that holds any statement it cannot parse.
    """
    chain = takewhile(lambda logged: _adopts(logged) <= policy, ledger(request).root_chain())
    return {
        "entries": [
            {"index": e.index, "entry": e.entry.to_json(), "body": json.loads(e.body or b"")}
            for e in chain
        ]
    }


@get("/records", sync_to_thread=True)
def records(
    request: Req, kind: FromQuery[str | None] = None, cursor: Cursor = None, limit: Limit = 100
) -> RecordPage:
    """Whole manifests, newest first."""
    return ledger(request).records(kind, cursor, limit)


@get("/records/{digest:str}")
async def record(request: Req, digest: FromPath[str]) -> Response[bytes]:
    """A record's canonical identity bytes, whose sha256 is its digest."""
    data = await site(request).look_up(identity_bytes, digest)
    return immutable(request, digest, data, "application/json")


@get("/blobs/{digest:str}", sync_to_thread=True, media_type="application/octet-stream")
def blob(request: Req, digest: FromPath[str]) -> Response[bytes]:
    """Any other hashed bytes: a file, a whole manifest, an envelope or a signed payload."""
    return immutable(request, digest, ledger(request).blob(digest), "application/octet-stream")


@post("/held", status_code=200, operation_class=body("requests#/$defs/held"))
async def stored(request: Req) -> StoredKinds:
    """Which of these records are stored, and their kinds."""
    asked = await request_body(request, StoredRequest)
    return {"held": await sync_to_thread(ledger(request).stored_kinds, asked.digests)}


@get("/refs/{ref:path}", sync_to_thread=True)
def resolve(request: Req, ref: FromPath[str], remark: FromQuery[bool] = False) -> Resolved:
    """The digest of a record or, with `remark`, of a note or a report."""
    return {"digest": ledger(request).resolve(reference(ref), remark)}


@get("/evidence/{ref:path}", sync_to_thread=True)
def evidence(request: Req, ref: FromPath[str]) -> RecordView:
    """Any record with its level, reruns, rank and notes, as `kledger show --json` prints it."""
    return ledger(request).show(reference(ref))


@get("/runs/{ref:path}", sync_to_thread=True)
def run(request: Req, ref: FromPath[str], cursor: Cursor = None) -> RunDetail:
    """A run, in the shape of KernelIndex's reply. `cursor` skips so many of its newest reruns."""
    return ledger(request).run(reference(ref), cursor)


@get("/implementations/{ref:path}", sync_to_thread=True)
def implementation(
    request: Req,
    ref: FromPath[str],
    include: FromQuery[Literal["source"] | None] = None,
    cursor: Cursor = None,
) -> RevisionDetail:
    """A revision, in the shape of KernelIndex's reply. `include=source` adds its code and diff."""
    return ledger(request).implementation(reference(ref), include == "source", cursor)


@get("/notes/{ref:path}", sync_to_thread=True)
def notes(
    request: Req, ref: FromPath[str], cursor: Cursor = None, limit: Limit = 100
) -> RemarksOfRecord:
    """The notes on a record. The first page has the newest, in log order."""
    return ledger(request).remarks("note", reference(ref), cursor, limit)


@get("/reports/{ref:path}", sync_to_thread=True)
def reports(
    request: Req, ref: FromPath[str], cursor: Cursor = None, limit: Limit = 100
) -> RemarksOfRecord:
    """The reports on a record, likewise."""
    return ledger(request).remarks("report", reference(ref), cursor, limit)


@get("/operations/{ref:path}", sync_to_thread=True)
def operation(request: Req, ref: FromPath[str], cursor: Cursor = None) -> OperationView:
    """An operation's cohorts, each with its leaders and its record over time."""
    with site(request).instance.read() as tx:
        return operations.operation(tx, reference(ref), cursor or 0)


@get("/comparisons", sync_to_thread=True)
def comparison(request: Req, refs: FromQuery[str]) -> Comparison:
    """Runs side by side, or why they cannot be compared. `refs` are joined by commas."""
    return ledger(request).compare(refs.split(","))


@get("/citations/{ref:path}", sync_to_thread=True)
def citation(request: Req, ref: FromPath[str], size: TreeSize = None) -> Citation:
    """A record's citation as `text`, `bibtex` and `csl`, with the facts that it states."""
    return citing.cite(ledger(request).citation(reference(ref), size), address(request))


@get("/cohorts/{ref:path}", sync_to_thread=True)
def cohort(
    request: Req, ref: FromPath[str], cursor: Cursor = None, limit: Limit = 100
) -> CohortPage:
    """The ranking that a run belongs to, best first."""
    return ledger(request).cohort(reference(ref), cursor, limit)


@get("/search", sync_to_thread=True)
def search(
    request: Req, q: FromQuery[str] = "", cursor: Cursor = None, limit: Limit = 25
) -> SearchPage:
    """Records by words, by digest, or by filters such as `gpu:h100` and `level:verified`."""
    return ledger(request).search(q, cursor, limit)


@get("/proofs/{ref:path}", sync_to_thread=True)
def proof(request: Req, ref: FromPath[str]) -> Json:
    """One file from which `kledger verify` checks a record's level offline."""
    return ledger(request).proof(reference(ref))


@get("/jobs", sync_to_thread=True)
def jobs(
    request: Req,
    in_state: InState = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> JobPage:
    """Rerun jobs, newest first."""
    found = ledger(request).jobs(one_of(in_state, JOB_STATES), cursor, limit)
    return {"jobs": found, "next": found[-1]["id"] if len(found) == limit else None}


@get("/jobs/{job_id:int}", sync_to_thread=True)
def job(request: Req, job_id: FromPath[int]) -> JobView:
    """One job, with its outcome once it is done."""
    return ledger(request).job(job_id)


@get("/claims/coverage", sync_to_thread=True, scopes=["moderate"])
def coverage(request: Req) -> Coverage:
    """The claims, counted by what still stands between them and a verdict."""
    return ledger(request).coverage()


def _adopts(logged: AnyLogged) -> int:
    said = logged.statement.predicate
    return said.version if isinstance(said, PolicyAdoption) else 1


ROUTES = (
    about,
    root_chain,
    records,
    record,
    blob,
    stored,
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
    coverage,
)
