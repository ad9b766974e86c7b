"""Access tokens. Only their hashes are stored."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, select

from ledger.store import sql
from ledger.store.tables import tokens


@dataclass(frozen=True)
class Token:
    """`holder` is the publisher of whatever is written with it; `scopes` are joined by spaces."""

    hash: str
    holder: str
    scopes: str
    created_at: str
    revoked_at: str | None = None


class Tokens:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, token: Token) -> None:
        self._connection.execute(tokens.insert().values(asdict(token)))

    def all(self) -> list[Token]:
        rows = self._connection.execute(select(tokens).order_by(tokens.c.created_at))
        return [Token(**row) for row in rows.mappings()]

    def active(self, hashed: str) -> Token | None:
        query = "SELECT * FROM tokens WHERE hash = ? AND revoked_at IS NULL"
        rows = sql.fetch(self._connection, query, hashed)
        return Token(*rows[0]) if rows else None

    def revoke(self, hashed: str, at: str) -> None:
        update = tokens.update().filter_by(hash=hashed, revoked_at=None).values(revoked_at=at)
        self._connection.execute(update)
