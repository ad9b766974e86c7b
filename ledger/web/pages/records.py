"""The pages of single records."""

from litestar import Response, get
from litestar.params import FromPath

from ledger.protocol.replies.citations import Citation
from ledger.records.manifest import IMPLEMENTATION, RUN
from ledger.records.states import RemarkKind
from ledger.service.read import citations, kernelindex, references, remarks, show
from ledger.service.transaction import Transaction
from ledger.web.api.reads import Cursor, reference
from ledger.web.pages.render import page, redirect
from ledger.web.site import Req, address, site
from ledger.workflows import citing

_LISTED = 50


@get("/runs/{ref:path}", sync_to_thread=True)
def run(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    with site(request).instance.read() as tx:
        digest = references.resolve(tx, reference(ref), RUN)
        view, cited = kernelindex.run(tx, digest, cursor or 0), _cited(request, tx, digest)
    end = (cursor or 0) + kernelindex.LISTED
    following = end if end < max(view["rerunCount"], view["unansweredCount"]) else None
    return page(request, "run", view=view, cited=cited, next=following)


@get("/implementations/{ref:path}", sync_to_thread=True)
def implementation(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    with site(request).instance.read() as tx:
        digest = references.resolve(tx, reference(ref), IMPLEMENTATION)
        view = kernelindex.implementation(tx, digest, True, cursor or 0)
        cited = _cited(request, tx, digest)
    return page(request, "implementation", view=view, cited=cited)


@get("/records/{ref:path}", sync_to_thread=True)
def record(request: Req, ref: FromPath[str]) -> Response[bytes]:
    """Any record. Those with a page of their own are sent there."""
    with site(request).instance.read() as tx:
        found = tx.facts.need(references.resolve(tx, reference(ref)))
        if not (own := citing.page_of(found.kind, found.digest)).startswith("/records/"):
            return redirect(request, own, 302)
        view = show.record(tx, found.digest, kernelindex.LISTED)
        cited = _cited(request, tx, found.digest)
    return page(request, "record", view=view, cited=cited)


@get("/notes/{ref:path}", sync_to_thread=True)
def notes(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    return _remarks(request, "note", ref, cursor)


@get("/reports/{ref:path}", sync_to_thread=True)
def reports(request: Req, ref: FromPath[str], cursor: Cursor = None) -> Response[bytes]:
    return _remarks(request, "report", ref, cursor)


def _remarks(request: Req, kind: RemarkKind, ref: str, cursor: int | None) -> Response[bytes]:
    with site(request).instance.read() as tx:
        subject = tx.facts.need(references.resolve(tx, reference(ref)))
        view = remarks.page(tx, kind, subject.digest, cursor, _LISTED)
    return page(request, "remarks", view=view, kind=kind, subject=subject)


def _cited(request: Req, tx: Transaction, digest: str) -> Citation:
    return citing.cite(citations.citation(tx, digest), address(request))


ROUTES = (run, implementation, record, notes, reports)
