"""Leaderboards, rankings, and the lists of operations, a project's versions and reports."""

from typing import Literal

from litestar import Response, get
from litestar.params import FromPath, FromQuery

from ledger.core.canonical import short
from ledger.protocol.backend import MAX_PAGE
from ledger.records.manifest import RUN
from ledger.service.read import (
    history,
    leaderboards,
    listing,
    operations,
    projects,
    references,
    remarks,
)
from ledger.web.api.lists import OfReports, Text
from ledger.web.api.reads import Cursor, reference
from ledger.web.pages.render import page
from ledger.web.responses import attachment
from ledger.web.site import Req, ledger, site
from ledger.workflows import exporting

_LISTED = 25
_BOARD_PATHS = ("leaderboards", "operations")


def leaderboard(
    request: Req, ref: FromPath[str], gpu: Text = None, case: Text = None, cursor: Cursor = None
) -> Response[bytes]:
    with site(request).instance.read() as tx:
        shown = cursor or 0, leaderboards.ROWS_SHOWN
        view = leaderboards.leaderboard(tx, reference(ref), gpu, case, *shown)
        digest = view["operation"]["digest"]
        return page(
            request,
            "leaderboard",
            view=view,
            manifest=tx.facts.need(digest).value,
            published=history.published(tx.facts, digest),
            corrections=history.corrections_of(tx.facts, digest),
        )


def operation_list(request: Req, family: Text = None, cursor: Cursor = None) -> Response[bytes]:
    with site(request).instance.read() as tx:
        view = operations.index(tx, family, cursor or 0, _LISTED)
    return page(request, "operations", view=view, family=family)


@get("/cohorts/{ref:path}", sync_to_thread=True)
def cohort(
    request: Req,
    ref: FromPath[str],
    cursor: Cursor = None,
    format: FromQuery[Literal["csv"] | None] = None,
) -> Response[bytes]:
    if format:
        whole = ledger(request).cohort(reference(ref), cursor, MAX_PAGE)
        name = attachment(f"{short(whole['cohortKey'])}.csv")
        return Response(exporting.cohort_csv(whole["runs"]), media_type="text/csv", headers=name)
    with site(request).instance.read() as tx:
        digest = references.resolve(tx, reference(ref), RUN)
        view = listing.cohort(tx, digest, cursor, _LISTED)
        place = leaderboards.place_of(tx, tx.assessor.assess(digest))
    return page(request, "cohort", view=view, place=place, listed=_LISTED, exported=MAX_PAGE)


@get("/projects/{ref:path}", sync_to_thread=True)
def project(
    request: Req, ref: FromPath[str], operation: Text = None, cursor: Cursor = None
) -> Response[bytes]:
    with site(request).instance.read() as tx:
        view = projects.project(tx, reference(ref), operation, cursor or 0)
    return page(request, "project", view=view)


@get("/reports", sync_to_thread=True)
def report_list(request: Req, in_state: OfReports = None, cursor: Cursor = None) -> Response[bytes]:
    with site(request).instance.read() as tx:
        view = remarks.reports(tx, in_state, cursor, _LISTED)
    return page(request, "reports", view=view, state=in_state)


ROUTES = (
    # Litestar cannot give one threaded handler two paths.
    *(get(f"/{name}/{{ref:path}}", sync_to_thread=True)(leaderboard) for name in _BOARD_PATHS),
    *(get(f"/{name}", sync_to_thread=True)(operation_list) for name in _BOARD_PATHS),
    cohort,
    project,
    report_list,
)
