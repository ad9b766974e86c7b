"""The pages of single records."""

from typing import Literal

from litestar import Response, get
from litestar.params import FromPath, FromQuery
from litestar.response import Redirect

from ledger import citing, exporting
from ledger.backend import MAX_PAGE
from ledger.core.canonical import Json, short
from ledger.records.manifest import IMPLEMENTATION, RUN
from ledger.service import citations, overviews, references, remarks, replies, views
from ledger.service.instance import Transaction
from ledger.web.pages.render import page
from ledger.web.reads import Cursor, reference
from ledger.web.site import Req, address, ledger, site

_LISTED = 50


@get("/runs/{ref:path}", sync_to_thread=True)
def run(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    with site(request).instance.read() as tx:
        digest = references.resolve(tx, reference(ref), RUN)
        view, cited = replies.run(tx, digest, cursor or 0), _cited(request, tx, digest)
    end = (cursor or 0) + replies.LISTED
    following = end if end < max(view["rerunCount"], view["unansweredCount"]) else None
    return page(request, "run", view=view, cited=cited, next=following)


@get("/implementations/{ref:path}", sync_to_thread=True)
def implementation(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    with site(request).instance.read() as tx:
        digest = references.resolve(tx, reference(ref), IMPLEMENTATION)
        view = replies.implementation(tx, digest, True, cursor or 0)
        cited = _cited(request, tx, digest)
    return page(request, "implementation", view=view, cited=cited)


@get("/operations/{ref:path}", sync_to_thread=True)
def operation(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    with site(request).instance.read() as tx:
        view = overviews.operation(tx, reference(ref), cursor or 0)
        corrections = remarks.corrections_of(tx.facts, view["operation"]["digest"])
    return page(request, "operation", view=view, corrections=corrections)


@get("/records/{ref:path}", sync_to_thread=True)
def record(request: Req, ref: FromPath[str]) -> Response[bytes]:
    """Any record. Those with a page of their own are sent there."""
    with site(request).instance.read() as tx:
        held = tx.facts.need(references.resolve(tx, reference(ref)))
        if not (own := citing.page_of(held.kind, held.digest)).startswith("/records/"):
            return Redirect(own, status_code=302)
        view = views.record(tx, held.digest, replies.LISTED)
        cited = _cited(request, tx, held.digest)
    return page(request, "record", view=view, cited=cited)


@get("/cohorts/{ref:path}", sync_to_thread=True)
def cohort(
    request: Req,
    ref: FromPath[str],
    cursor: Cursor = None,
    format: FromQuery[Literal["csv"] | None] = None,
) -> Response[bytes]:
    view = ledger(request).cohort(reference(ref), cursor, MAX_PAGE if format else _LISTED)
    if not format:
        return page(request, "cohort", view=view, cursor=cursor, exported=MAX_PAGE)
    name = {"Content-Disposition": f'attachment; filename="{short(view["comparisonKey"])}.csv"'}
    return Response(exporting.cohort_csv(view["runs"]), media_type="text/csv", headers=name)


@get("/notes/{ref:path}", sync_to_thread=True)
def notes(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    return _remarks(request, "note", ref, cursor)


@get("/reports/{ref:path}", sync_to_thread=True)
def reports(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    return _remarks(request, "report", ref, cursor)


def _remarks(request: Req, kind: str, ref: str, cursor: int | None) -> Response[bytes]:
    view = ledger(request).remarks(kind, reference(ref), cursor, _LISTED)
    return page(request, "remarks", view=view, kind=kind)


def _cited(request: Req, tx: Transaction, digest: str) -> Json:
    return citing.cite(citations.citation(tx, digest), address(request))


ROUTES = (run, implementation, operation, record, cohort, notes, reports)
