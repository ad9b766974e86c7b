"""Who is behind each request, and whether its route lets them in."""

from typing import Any

from litestar.concurrency import sync_to_thread
from litestar.connection import ASGIConnection
from litestar.datastructures import MutableScopeHeaders
from litestar.handlers import BaseRouteHandler
from litestar.types import Message, Scope

from ledger.core.errors import Unauthenticated
from ledger.protocol import credential
from ledger.service.auth import tokens
from ledger.service.auth.callers import NOBODY, Caller
from ledger.service.write import reruns
from ledger.web.sessions import COOKIE
from ledger.web.site import Site, site


async def guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """Runs before every route, and before any body is read.

    A route's options say what it needs: one of some `scopes`, an `attestor`, or, if it is `public`,
    nothing even on a closed ledger. A browser's cookie lets it read, and post to a `form` only.
    A form that names no scopes gets no more than `read` and `note`.
    """
    served, needs = site(connection), handler.opt
    caller = await _identify(connection, served)
    if caller is NOBODY and (needs.get("form") or connection.scope.get("method") == "GET"):
        caller = await _signed_in(connection, served)
    if not needs.get("public"):
        served.admit_reader(caller)
    if caller is NOBODY and needs.get("open_notes"):
        caller = served.admit_anonymous(connection.client.host if connection.client else "")
    if needs.get("attestor") and not connection.state.get("credential"):
        raise Unauthenticated("this needs a request signed with an attestor's key")
    if (scopes := needs.get("scopes")) and not any(map(caller.may, scopes)):
        caller.require(scopes[0])
    if needs.get("form") and not scopes and caller is not NOBODY:
        caller = caller.limited_to({"read", "note"})
    connection.state.caller = caller


async def forbid_caching(message: Message, scope: Scope) -> None:
    """No cache may keep a private reply, whatever its route says: it would outlast the sign-in."""
    if message["type"] == "http.response.start":
        asking: ASGIConnection[Any, Any, Any, Any] = ASGIConnection(scope)
        if site(asking).closed or COOKIE in asking.cookies or "authorization" in asking.headers:
            MutableScopeHeaders.from_message(message)["cache-control"] = "no-store"


async def _identify(connection: ASGIConnection[Any, Any, Any, Any], served: Site) -> Caller:
    scheme, _, value = connection.headers.get("authorization", "").partition(" ")
    if not scheme:
        return NOBODY
    if scheme.lower() == "bearer":
        return await served.look_up(tokens.authenticate, value.strip())
    if scheme != credential.SCHEME:
        raise Unauthenticated("credentials are `Bearer <token>`")
    scope: Any = connection.scope
    signed = credential.verify(value, served.instance.trust.origin, scope["method"], scope["path"])
    await served.attestor_reads.run(lambda tx: tx.facts.authority.grant("attestor", signed.key))
    if served.nonces.count(signed.nonce):
        raise Unauthenticated("this signed request has been seen before")
    served.nonces.add(signed.nonce)
    connection.state.credential = signed
    return Caller(reruns.attestor_name(signed.key), frozenset())


async def _signed_in(connection: ASGIConnection[Any, Any, Any, Any], served: Site) -> Caller:
    cookie = connection.cookies.get(COOKIE)
    if cookie and (caller := await sync_to_thread(lambda: served.sessions.resume(cookie))):
        connection.state.caller, connection.state.session = caller, cookie
        return caller
    return NOBODY
