"""The API's writes. Repeating any of them at once does it only once."""

from typing import Annotated

from litestar import post
from litestar.params import FromPath, QueryParameter

from ledger.protocol import wire
from ledger.protocol.replies.coverage import BoardEntries
from ledger.protocol.replies.jobs import JobView, LeaseReply, QueuedJobs, WaitReply
from ledger.protocol.replies.writes import (
    AttachReport,
    Corrected,
    Empty,
    Filed,
    FiledForHolder,
    PublishReport,
)
from ledger.protocol.requests import (
    CorrectionRequest,
    LeaseOffer,
    NoteRequest,
    ReportRequest,
    RerunRequest,
    TopRequest,
    UnverifiedRequest,
)
from ledger.records import statement
from ledger.records.batch import MAX_BLOB_BYTES, Batch
from ledger.service import write_threads
from ledger.service.attestors import EmbeddedAttestor
from ledger.service.read import matching
from ledger.web.api.openapi import body
from ledger.web.bodies import parsed_body, raw_body, request_body
from ledger.web.site import Req, ledger, site


@post("/records", status_code=200, scopes=["publish"], operation_class=body("batch"))
async def publish(request: Req) -> PublishReport:
    """Publish records and the blobs that go with them: all, or none."""
    batch = await parsed_body(request, Batch.parse, wire.MAX_BATCH_BYTES)
    return await site(request).group_commit.publish(request.state.caller, batch)


@post("/blobs", status_code=200, scopes=["publish"], operation_class=body(None))
async def attach(
    request: Req, dry_run: Annotated[bool, QueryParameter(name="dryRun")] = False
) -> AttachReport:
    """Publish bytes that a stored record names by hash."""
    data = await raw_body(request, MAX_BLOB_BYTES)
    return await write_threads.run(ledger(request).attach, data, dry_run)


@post("/jobs", status_code=200, scopes=["rerun"], operation_class=body("requests#/$defs/rerun"))
async def rerun(request: Req) -> JobView:
    """Ask for a rerun of a claim or a revision."""
    asked = await request_body(request, RerunRequest)
    return await write_threads.run(ledger(request).request_rerun, asked)


@post("/jobs/{job_id:int}/cancel", status_code=200, scopes=["rerun", "moderate"])
async def cancel(request: Req, job_id: FromPath[int]) -> JobView:
    """Take a job off the queue. One that is not yours alone needs `moderate`."""
    return await write_threads.run(ledger(request).cancel, job_id)


@post(
    "/jobs/unverified",
    status_code=200,
    scopes=["moderate"],
    operation_class=body("requests#/$defs/unverified"),
)
async def unverified(request: Req) -> QueuedJobs:
    """Queue the next page of unverified claims that can be rerun."""
    asked = await request_body(request, UnverifiedRequest)
    return await write_threads.run(ledger(request).request_unverified, asked.after)


@post(
    "/jobs/top", status_code=200, scopes=["moderate"], operation_class=body("requests#/$defs/top")
)
async def top(request: Req) -> BoardEntries:
    """Queue the best claims of some boards, and say where each one stands."""
    asked = await request_body(request, TopRequest)
    return {"entries": await write_threads.run(ledger(request).request_top, asked)}


@post(
    "/statements",
    status_code=200,
    scopes=["note"],
    open_notes=True,
    operation_class=body("envelope"),
)
async def remark(request: Req) -> Filed:
    """File a note, a report or the withdrawal of one, signed by its author."""
    signed = await parsed_body(request, statement.verify, wire.MAX_REMARK_BYTES)
    return await write_threads.run(ledger(request).remark, signed)


@post("/notes", status_code=200, scopes=["note"], operation_class=body("requests#/$defs/note"))
async def note(request: Req) -> FiledForHolder:
    """File a note with a token alone. The ledger signs it for the token's holder."""
    asked = await request_body(request, NoteRequest)
    return await write_threads.run(ledger(request).file_for_holder, asked)


@post("/reports", status_code=200, scopes=["note"], operation_class=body("requests#/$defs/report"))
async def report(request: Req) -> FiledForHolder:
    """Report an issue with a token alone. The ledger signs it for the token's holder."""
    asked = await request_body(request, ReportRequest)
    return await write_threads.run(ledger(request).file_for_holder, asked)


@post(
    "/corrections",
    status_code=200,
    scopes=["publish", "note", "moderate"],
    operation_class=body("requests#/$defs/correction"),
)
async def correct(request: Req) -> Corrected:
    """Retract, supersede, hide, resolve or take down. What is not yours needs `moderate`."""
    asked = await request_body(request, CorrectionRequest)
    return await write_threads.run(ledger(request).correct, asked)


@post(
    "/attestor/leases",
    status_code=200,
    attestor=True,
    operation_class=body("requests#/$defs/lease"),
)
async def lease(request: Req) -> LeaseReply:
    """Take the next job that suits this attestor. `lease` is null if there is none."""
    offer = await request_body(request, LeaseOffer)
    served, key = site(request), request.state.credential.key
    if await served.attestor_reads.run(lambda tx: matching.has_work(tx, key, offer)):
        return {"lease": await write_threads.run(_as_attestor(request).take_job, offer)}
    served.waiting_room.note_contact(key, offer)
    return {"lease": None}


@post(
    "/attestor/waits",
    status_code=200,
    attestor=True,
    operation_class=body("requests#/$defs/lease"),
)
async def wait(request: Req) -> WaitReply:
    """Answers when there may be a job for this attestor, or after 15 to 25 seconds."""
    offer = await request_body(request, LeaseOffer)
    return {
        "mayHaveJob": await site(request).waiting_room.wait(request.state.credential.key, offer)
    }


@post("/attestor/jobs/{job_id:int}/heartbeat", status_code=200, attestor=True)
async def heartbeat(request: Req, job_id: FromPath[int]) -> Empty:
    """Keep a lease from running out."""
    await write_threads.run(_as_attestor(request).renew, job_id)
    return {}


@post("/attestor/results", status_code=200, attestor=True, operation_class=body("batch"))
async def deliver(request: Req) -> Empty:
    """Deliver a run with its signed statement."""
    batch = await parsed_body(request, Batch.parse, wire.MAX_BATCH_BYTES)
    await write_threads.run(_as_attestor(request).deliver, batch)
    return {}


def _as_attestor(request: Req) -> EmbeddedAttestor:
    served = site(request)
    return EmbeddedAttestor(served.instance, request.state.credential.key, served.lease_seconds)


ROUTES = (
    publish,
    attach,
    rerun,
    unverified,
    top,
    remark,
    note,
    report,
    correct,
    cancel,
    lease,
    wait,
    heartbeat,
    deliver,
)
