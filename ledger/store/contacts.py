"""When each attestor was last heard from, and what it offered."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection
from sqlmodel import col, delete, insert, select, update

from ledger.core.keys import PublicKey
from ledger.records.hardware import Hardware
from ledger.records.states import Isolation
from ledger.store.chunking import chunks
from ledger.store.tables.queue import Contact


class Heard(NamedTuple):
    at: float
    hardware: Hardware
    isolation: Isolation
    harness: str


class Offering(NamedTuple):
    """The attestors that last offered one device and harness, and when each was heard from."""

    hardware: Hardware
    harness: str
    heard_at: dict[str, float]


class Contacts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, key: PublicKey) -> Heard | None:
        query = select(Contact.heard_at, Contact.offer).where(Contact.attestor == str(key))
        row = self._connection.execute(query).first()
        return Heard(row.heard_at, *_decode(row.offer)) if row else None

    @cached_property
    def offerings(self) -> list[Offering]:
        """A list of jobs asks this of each, so it is read once in a transaction."""
        found: dict[str, dict[str, float]] = {}
        query = select(Contact.offer, Contact.attestor, Contact.heard_at)
        for offer, attestor, heard_at in self._connection.execute(query):
            found.setdefault(offer, {})[attestor] = heard_at
        return [
            Offering(hardware, harness, times)
            for (hardware, _, harness), times in zip(
                map(_decode, found), found.values(), strict=True
            )
        ]

    def save(self, contacts: Mapping[PublicKey, Heard]) -> None:
        for keys in chunks(map(str, contacts)):
            self._connection.execute(delete(Contact).where(col(Contact.attestor).in_(keys)))
        rows = [
            {"attestor": str(key), "heard_at": heard.at, "offer": _encode(heard)}
            for key, heard in contacts.items()
        ]
        self._connection.execute(insert(Contact), rows)

    def touch(self, key: PublicKey, at: float) -> None:
        """Note a contact that made no offer. The last offer stands."""
        known = update(Contact).where(col(Contact.attestor) == str(key))
        self._connection.execute(known.values(heard_at=at))


def _encode(heard: Heard) -> str:
    return msgspec.json.encode(heard[1:]).decode()


def _decode(offer: str) -> tuple[Hardware, Isolation, str]:
    return msgspec.json.decode(offer, type=tuple[Hardware, Isolation, str])
