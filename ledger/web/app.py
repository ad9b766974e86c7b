"""The Litestar application."""

from litestar import Litestar, Router
from litestar.datastructures import State
from litestar.types import Message, Scope

from ledger.protocol.wire import API
from ledger.web import monitoring, pages, problems
from ledger.web.api import accounts, kernelindex, lists, log, openapi, reads, writes
from ledger.web.guard import forbid_caching, guard
from ledger.web.site import Site

# What a reply gets unless its route says otherwise. A level can change, so nothing is kept.
_DEFAULT_HEADERS = (
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'none'; frame-ancestors 'none'"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
)


def create_app(site: Site) -> Litestar:
    parts = reads, lists, kernelindex, writes, accounts
    api = Router(API, route_handlers=[route for part in parts for route in part.ROUTES])
    return Litestar(
        [api, log.router, *pages.ROUTES, monitoring.health, monitoring.metrics],
        state=State({"site": site}),
        guards=[guard],
        middleware=[monitoring.observed],
        exception_handlers={Exception: problems.reply},
        before_send=[_add_default_headers, forbid_caching],
        openapi_config=openapi.config(),
        logging_config=None,
        request_max_body_size=None,  # Each route that reads a body names its own limit.
    )


async def _add_default_headers(message: Message, _: Scope) -> None:
    if message["type"] == "http.response.start":
        given = dict(headers := list(message.get("headers", ())))
        message["headers"] = headers + [pair for pair in _DEFAULT_HEADERS if pair[0] not in given]
