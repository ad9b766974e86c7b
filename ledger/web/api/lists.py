"""The API's lists and leaderboards."""

from typing import Annotated

from litestar import get
from litestar.params import FromPath, FromQuery, QueryParameter

from ledger.protocol.backend import MAX_PAGE
from ledger.protocol.replies.history import ReportPage, ReportState
from ledger.protocol.replies.kernelindex import RunList
from ledger.protocol.replies.kernelindex_routes import ProjectDossier
from ledger.protocol.replies.leaderboards import Leaderboard, OperationList
from ledger.records.states import RunStatus
from ledger.service.embedded import page_size
from ledger.service.read import kernelindex, leaderboards, operations, projects, remarks
from ledger.service.read.kernelindex import dossiers
from ledger.web.api.reads import Cursor, Limit, reference
from ledger.web.site import Req, ledger, site

Text = FromQuery[str | None]
OfReports = Annotated[ReportState | None, QueryParameter(name="state")]


@get("/leaderboards/{ref:path}", sync_to_thread=True)
def leaderboard(
    request: Req,
    ref: FromPath[str],
    gpu: Text = None,
    case: Text = None,
    cursor: Cursor = None,
    limit: Limit = leaderboards.ROWS_SHOWN,
) -> Leaderboard:
    """The rankings of a problem or an operation on one GPU and case. `limit` is for each."""
    return ledger(request).leaderboard(reference(ref), gpu, case, cursor, limit)


@get("/operations", sync_to_thread=True)
def operation_list(
    request: Req,
    family: Text = None,
    tag: Text = None,
    cursor: Cursor = None,
    limit: Limit = MAX_PAGE,
) -> OperationList:
    """Operations by title. `tag` keeps those of the page that have it."""
    with site(request).instance.read() as tx:
        found = operations.index(tx, family, cursor or 0, page_size(limit))
    return {**found, "operations": [o for o in found["operations"] if not tag or tag in o["tags"]]}


@get("/runs", sync_to_thread=True)
def run_list(
    request: Req,
    operation: Text = None,
    hardware: Text = None,
    source: Text = None,
    status: FromQuery[RunStatus | None] = None,
    since: Text = None,
    cursor: Text = None,
    limit: Limit = 50,
) -> RunList:
    """Runs, the latest observed first. For the next page, pass `nextCursor` as `cursor`."""
    with site(request).instance.read() as tx:
        wanted = operation, hardware, source, status, since
        return kernelindex.run_list(tx, *wanted, cursor, page_size(limit))


@get("/projects/{ref:path}", sync_to_thread=True)
def project(
    request: Req, ref: FromPath[str], operation: Text = None, cursor: Cursor = None
) -> ProjectDossier:
    """A project's versions of one operation, their times in each cohort, and its records."""
    with site(request).instance.read() as tx:
        view = projects.project(tx, reference(ref), operation, cursor or 0)
        return dossiers.project(tx, view)


@get("/reports", sync_to_thread=True)
def report_list(
    request: Req, in_state: OfReports = None, cursor: Cursor = None, limit: Limit = 100
) -> ReportPage:
    """Reports on any record, newest first."""
    with site(request).instance.read() as tx:
        return remarks.reports(tx, in_state, cursor, page_size(limit))


ROUTES = (leaderboard, operation_list, run_list, project, report_list)
