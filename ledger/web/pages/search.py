"""The front page, search, comparison, and checking a citation."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from litestar import Response, get
from litestar.params import FromQuery

from ledger.core.errors import Invalid
from ledger.protocol.replies.lists import Summary, is_revision, is_run
from ledger.service.index import search_query
from ledger.service.read import front_page
from ledger.web.api.reads import Cursor
from ledger.web.pages.render import page
from ledger.web.site import Req, ledger, site
from ledger.workflows import citing

_RESULTS_SHOWN = 25
_BOARDS_SHOWN = 6
# Checking one takes two assessments, and anyone may ask.
_MAX_CITATION_CHARS = 4_000


@get("/", sync_to_thread=True)
def front(request: Req) -> Response[bytes]:
    with site(request).instance.read() as tx:
        return page(request, "front", view=front_page.front(tx))


@get("/search", sync_to_thread=True)
def search(request: Req, q: FromQuery[str] = "", cursor: Cursor = None) -> Response[bytes]:
    """Each filter may be typed into the query, or given as a parameter of its own."""
    given = {name: request.query_params.get(name, "") for name in search_query.FILTERS}
    query = " ".join([q.strip(), *map(search_query.as_filter, given, given.values())]).strip()
    parts = list(search_query.parts(query))
    context = {"query": " ".join(part for part, _, _ in parts), "with_filter": partial(_set, parts)}
    context |= {"applied": {name: value for _, name, value in parts if name}}
    asks = any(name != "sort" for _, name, _ in parts)
    try:
        view = ledger(request).search(query, cursor, _RESULTS_SHOWN) if asks else None
    except Invalid as error:
        return page(request, "search", 422, view=None, error=str(error), **context)
    boards, gpu = _leaderboards(view["results"] if view else []), search_query.without_gpu(query)[1]
    return page(request, "search", view=view, boards=boards, gpu=gpu, error=None, **context)


def _set(parts: Sequence[tuple[str, str, str]], name: str, value: str = "") -> str:
    """A query with one filter replaced or, with no value, removed."""
    others = [part for part, its_name, _ in parts if its_name != name]
    return " ".join([*others, search_query.as_filter(name, value)]).strip()


def _leaderboards(results: Sequence[Summary]) -> list[tuple[str | None, str]]:
    """The digests and titles of the operations that most of these results belong to.

    An operation is older than its runs, so among the results it would come after all of them.
    """
    kernels = (line for line in results if is_run(line) or is_revision(line))
    counted = Counter((k["operationDigest"], k["operation"]) for k in kernels if k["operation"])
    return [board for board, _ in counted.most_common(_BOARDS_SHOWN)]


@get("/compare", sync_to_thread=True)
def compare(request: Req) -> Response[bytes]:
    refs = [ref.strip() for ref in request.query_params.getall("ref", []) if ref.strip()]
    try:
        view = ledger(request).compare(refs) if len(refs) > 1 else None
    except Invalid as error:
        return page(request, "compare", 422, view=None, refs=refs, error=str(error))
    return page(request, "compare", view=view, refs=refs, error=None)


@get("/citations", sync_to_thread=True)
def citations(request: Req, text: FromQuery[str] = "") -> Response[bytes]:
    try:
        if len(text) > _MAX_CITATION_CHARS:
            raise Invalid("that is too long: check a whole file with `kledger cite --check FILE`")
        view = citing.check(text, ledger(request).citation) if text.strip() else None
    except Invalid as error:
        return page(request, "citations", 422, view=None, text=text, error=str(error))
    return page(request, "citations", view=view, text=text, error=None)


ROUTES = (front, search, compare, citations)
