"""One served ledger: its settings, and what its requests share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from litestar import Request
from litestar.concurrency import sync_to_thread
from litestar.connection import ASGIConnection

from ledger.core.errors import (
    Forbidden,
    TooFast,
    Unauthenticated,
)
from ledger.protocol import credential
from ledger.protocol.holders import checked_name
from ledger.service.auth.callers import ANONYMOUS, NOBODY, Caller
from ledger.service.embedded import EmbeddedBackend
from ledger.service.group_commit import GroupCommit
from ledger.service.instance import Instance
from ledger.service.transaction import Transaction
from ledger.service.write import reruns
from ledger.web.attestor_reads import AttestorReads
from ledger.web.rate_window import Recent
from ledger.web.sessions import Sessions
from ledger.web.waiting_room import WaitingRoom

if TYPE_CHECKING:  # Only a server that has providers loads their libraries.
    from ledger.service.auth.providers import Providers

Req = Request[Any, Any, Any]
T = TypeVar("T")

_HOUR = 3_600
# Keys cost nothing and addresses little, so all addresses together may file only this
# many times what one may.
_ALL_ADDRESSES = 20


@dataclass
class Site:
    """`open_notes` is how many self-signed notes an address may file in an hour with no token.

    `public_url` is where others reach the ledger, with no slash at its end. `providers` need it.
    """

    instance: Instance
    closed: bool = False
    open_notes: int = 0
    lease_seconds: float = reruns.LEASE_SECONDS
    nonces: Recent = field(default_factory=lambda: Recent(2 * credential.MAX_SKEW_SECONDS))
    anonymous_notes: Recent = field(default_factory=lambda: Recent(_HOUR))
    public_url: str | None = None
    providers: "Providers | None" = None

    def __post_init__(self) -> None:
        self.instance.memos.are_kept = True

    @cached_property
    def sessions(self) -> Sessions:
        return Sessions(self.instance)

    @cached_property
    def waiting_room(self) -> WaitingRoom:
        return WaitingRoom(self.instance, self.attestor_reads)

    @cached_property
    def attestor_reads(self) -> AttestorReads:
        return AttestorReads(self.instance)

    @property
    def root(self) -> str:
        """The path under which a proxy serves the ledger, and which it strips from requests."""
        return urlsplit(self.public_url or "").path

    @cached_property
    def group_commit(self) -> GroupCommit:
        return GroupCommit(self.instance)

    async def look_up(self, find: Callable[[Transaction, str], T], key: str) -> T:
        """Read one row by its key.

        SQLite's readers wait for no writer and no network, so only PostgreSQL needs a thread.
        """

        def read() -> T:
            with self.instance.read() as tx:
                return find(tx, key)

        return await sync_to_thread(read) if self.instance.storage.database else read()

    def admit_reader(self, caller: Caller) -> None:
        if self.closed and caller is NOBODY:
            raise Unauthenticated("this ledger is closed: reading needs a token")
        # Anyone can get an account with a public provider, so having one is no invitation.
        if self.closed and checked_name(caller.name) and not caller.may("read"):
            raise Forbidden(f"this ledger is closed: ask its operator to give {caller.name} `read`")

    def admit_anonymous(self, address: str) -> Caller:
        if not self.open_notes:
            return NOBODY
        own, everyone = self.anonymous_notes.count(address), self.anonymous_notes.count()
        if own >= self.open_notes or everyone >= _ALL_ADDRESSES * self.open_notes:
            raise TooFast(f"without a token, an address may file {self.open_notes} notes an hour")
        self.anonymous_notes.add(address)
        return Caller(ANONYMOUS, frozenset({"note"}))


def site(connection: ASGIConnection[Any, Any, Any, Any]) -> Site:
    served: Site = connection.app.state.site
    return served


def address(request: Req) -> str:
    """The ledger's URL: as its operator gave it, or else as this request reached it."""
    reached = f"{request.scope['scheme']}://{request.headers.get('host', 'localhost')}"
    return site(request).public_url or reached


def ledger(request: Req) -> EmbeddedBackend:
    """The ledger, as this request's caller may use it."""
    return EmbeddedBackend(site(request).instance, request.state.caller)
