"""Answering the commonest request before it is routed: an anonymous fetch of a record.

Routing, guards and response objects cost more than the lookup. Any request that is not
exactly that, and any that fails, takes the ordinary route, which gives the same reply.
"""

import time
from contextlib import suppress
from typing import Any

from litestar.types import ASGIApp, Receive, Scope, Send

from ledger.core.errors import LedgerError
from ledger.web import monitoring
from ledger.web.responses import immutable_headers
from ledger.web.site import Site
from ledger.wire import API

_PREFIX = f"{API}/records/"
_TEMPLATE = f"{_PREFIX}{{digest}}"
_PERSONAL = frozenset({b"authorization", b"cookie", b"if-none-match"})


def in_front_of(routed: ASGIApp, site: Site) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if not (_is_plain_fetch(scope) and await _answered(site, scope, send)):
            await routed(scope, receive, send)

    return routed if site.closed else app


def _is_plain_fetch(scope: Any) -> bool:
    return (
        scope.get("method") == "GET"
        and scope["path"].startswith(_PREFIX)
        and _PERSONAL.isdisjoint(dict(scope["headers"]))
    )


async def _answered(site: Site, scope: Any, send: Any) -> bool:
    start, digest, data = time.perf_counter(), scope["path"].removeprefix(_PREFIX), None
    with suppress(LedgerError):
        data = await site.records.ask(digest)
    if data is None:
        return False
    described = {"content-type": "application/json", "content-length": str(len(data))}
    fields = (immutable_headers(site, digest) | described).items()
    headers = [(name.encode(), value.encode()) for name, value in fields]
    monitoring.note(scope, _TEMPLATE, 200, time.perf_counter() - start)
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": data})
    return True
