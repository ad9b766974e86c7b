"""One served ledger: its settings, and who is behind each request."""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

from litestar import Request
from litestar.concurrency import sync_to_thread
from litestar.connection import ASGIConnection
from litestar.exceptions import InternalServerException
from litestar.handlers import BaseRouteHandler

from ledger.core import strictjson
from ledger.core.canonical import sha256
from ledger.core.errors import (
    CouldNotCheck,
    Invalid,
    TooFast,
    TooLarge,
    Unauthenticated,
    Unsupported,
)
from ledger.records import credential, schema
from ledger.records.credential import Credential
from ledger.service import reruns, together
from ledger.service.access import ANONYMOUS, NOBODY, Caller
from ledger.service.embedded import Embedded
from ledger.service.instance import Instance
from ledger.web.batching import Batcher
from ledger.web.sessions import COOKIE, Sessions
from ledger.wire import MAX_REQUEST_BYTES

Req = Request[Any, Any, Any]
T = TypeVar("T")

_HOUR = 3_600
# A body this small is parsed sooner than it is handed to a thread.
_PARSED_IN_PLACE = 4 << 10
# Keys cost nothing and addresses little, so all strangers together have a limit too.
_ALL_STRANGERS = 20


class Recent:
    """The events of the last so many seconds, counted by key. For the event loop's thread only."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._events: deque[tuple[float, str]] = deque()
        self._counts: Counter[str] = Counter()

    def count(self, key: str | None = None) -> int:
        while self._events and self._events[0][0] < time.monotonic() - self._seconds:
            old = self._events.popleft()[1]
            self._counts[old] -= 1
            if not self._counts[old]:
                del self._counts[old]
        return len(self._events) if key is None else self._counts[key]

    def add(self, key: str) -> None:
        self._events.append((time.monotonic(), key))
        self._counts[key] += 1


@dataclass
class Site:
    """`open_notes` is how many self-signed notes an address may file in an hour with no token."""

    instance: Instance
    closed: bool = False
    open_notes: int = 0
    lease_seconds: float = reruns.LEASE_SECONDS
    nonces: Recent = field(default_factory=lambda: Recent(2 * credential.MAX_SKEW_SECONDS))
    strangers: Recent = field(default_factory=lambda: Recent(_HOUR))

    def __post_init__(self) -> None:
        local = self.instance.storage.database is None  # SQLite's readers wait for no writer.
        self.holders = Batcher(partial(together.callers, self.instance), brief=local)
        self.records = Batcher(partial(together.records, self.instance), brief=local)
        self.publishes = Batcher(partial(together.publishes, self.instance))

    @cached_property
    def sessions(self) -> Sessions:
        return Sessions(self.instance)

    def admit_stranger(self, address: str) -> Caller:
        if not self.open_notes:
            return NOBODY
        own, everyone = self.strangers.count(address), self.strangers.count()
        if own >= self.open_notes or everyone >= _ALL_STRANGERS * self.open_notes:
            raise TooFast(f"without a token, an address may file {self.open_notes} notes an hour")
        self.strangers.add(address)
        return Caller(ANONYMOUS, frozenset({"note"}))


async def guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """Runs before every route, and before any body is read.

    A route's options say what it needs: one of some `scopes`, an `attestor`, or, if it is `public`,
    nothing even on a closed ledger. A browser's cookie lets it read, and post to a `form` only.
    """
    served, needs = site(connection), handler.opt
    caller = await _identify(connection, served)
    if caller is NOBODY and (needs.get("form") or connection.scope.get("method") == "GET"):
        caller = await _signed_in(connection, served)
    if caller is NOBODY and served.closed and not needs.get("public"):
        raise Unauthenticated("this ledger is closed: reading needs a token")
    if caller is NOBODY and needs.get("open_notes"):
        caller = served.admit_stranger(connection.client.host if connection.client else "")
    if needs.get("attestor") and not connection.state.get("credential"):
        raise Unauthenticated("this needs a request signed with an attestor's key")
    if (scopes := needs.get("scopes")) and not any(map(caller.may, scopes)):
        caller.require(scopes[0])
    connection.state.caller = caller


def site(connection: ASGIConnection[Any, Any, Any, Any]) -> Site:
    served: Site = connection.app.state.site
    return served


def address(request: Req) -> str:
    """The scheme and host by which this request reached the ledger."""
    return f"{request.scope['scheme']}://{request.headers.get('host', 'localhost')}"


def ledger(request: Req) -> Embedded:
    """The ledger, as this request's caller may use it."""
    return Embedded(site(request).instance, request.state.caller)


async def raw_body(request: Req, limit: int) -> bytes:
    refusal = TooLarge(f"this request holds at most {limit} bytes")
    if (request.content_length or 0) > limit:
        raise refusal
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > limit:
                raise refusal
    except InternalServerException as error:  # Litestar's word for a client that hung up.
        raise Invalid("the request ended before its body did") from error
    signed: Credential | None = request.state.get("credential")
    if signed and sha256(bytes(data)) != signed.body:
        raise Unauthenticated("the request's body is not the one that was signed")
    return bytes(data)


async def parsed_body(request: Req, parse: Callable[[Any], T], limit: int) -> T:
    """Read the raw bytes ourselves: Litestar's parser keeps the last of two equal keys."""
    data = await raw_body(request, limit)
    try:
        if len(data) <= _PARSED_IN_PLACE:
            return parse(strictjson.loads(data))
        return await sync_to_thread(lambda: parse(strictjson.loads(data)))
    except CouldNotCheck as error:
        raise Unsupported(str(error)) from error


async def json_body(request: Req, name: str) -> Any:
    """A body that fits one of the definitions in the schema of requests."""

    def checked(value: Any) -> Any:
        schema.validate(value, f"requests#/$defs/{name}")
        return value

    return await parsed_body(request, checked, MAX_REQUEST_BYTES)


async def _identify(connection: ASGIConnection[Any, Any, Any, Any], served: Site) -> Caller:
    scheme, _, value = connection.headers.get("authorization", "").partition(" ")
    if not scheme:
        return NOBODY
    if scheme.lower() == "bearer":
        return await served.holders.ask(value.strip())
    if scheme != credential.SCHEME:
        raise Unauthenticated("credentials are `Bearer <token>`")
    scope: Any = connection.scope
    signed = credential.verify(value, served.instance.trust.origin, scope["method"], scope["path"])
    caller = await sync_to_thread(_attestor, served.instance, signed)
    if served.nonces.count(signed.nonce):
        raise Unauthenticated("this signed request has been seen before")
    served.nonces.add(signed.nonce)
    connection.state.credential = signed
    return caller


async def _signed_in(connection: ASGIConnection[Any, Any, Any, Any], served: Site) -> Caller:
    cookie = connection.cookies.get(COOKIE)
    if cookie and (caller := await sync_to_thread(lambda: served.sessions.resume(cookie))):
        connection.state.caller, connection.state.session = caller, cookie
        return caller
    return NOBODY


def _attestor(instance: Instance, signed: Credential) -> Caller:
    with instance.read() as tx:
        tx.facts.authority.grant("attestor", signed.key, tx.log.size())
    return Caller(reruns.attestor_name(signed.key), frozenset())
