"""Who is asking, and what they may do."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass

from ledger.core.canonical import Json, sha256, short
from ledger.core.errors import Forbidden, Invalid, NotFound, Unauthenticated
from ledger.records import schema
from ledger.records.batch import Batch
from ledger.records.quantities import timestamp
from ledger.service.instance import Transaction
from ledger.store.tokens import Token

OPERATOR = "operator"
ANONYMOUS = "anonymous"
SCOPES = ("read", "publish", "rerun", "note", "moderate")

_IMPORT = "import:"
_TOKEN_PREFIX = "kl_"


@dataclass(frozen=True)
class Caller:
    """`scopes` is None for whoever holds the ledger's folder, and so its keys."""

    name: str = OPERATOR
    scopes: frozenset[str] | None = None

    def may(self, scope: str) -> bool:
        if self.scopes is None or scope in self.scopes:
            return True
        return scope.startswith(_IMPORT) and f"{_IMPORT}*" in self.scopes

    def require(self, scope: str) -> None:
        if self.may(scope):
            return
        if self.name == ANONYMOUS:
            raise Unauthenticated(f"this needs a token with the scope `{scope}`")
        raise Forbidden(f"the token of {self.name} lacks the scope `{scope}`")

    def check_batch(self, batch: Batch) -> None:
        """Statements carry their own authority, so they do not come this way."""
        self.require("publish")
        if batch.statements and self.scopes is not None:
            raise Forbidden("statements have routes of their own")
        for record in batch.records:
            native = record.manifest.spec.get("sourceNative", {}).get("source")
            if record.aliases and not record.source and self.scopes is not None:
                raise Forbidden("only an import gives a record other names")
            for source in filter(None, (record.source, native)):
                self.require(_IMPORT + source)


NOBODY = Caller(ANONYMOUS, frozenset())


def authenticate(tx: Transaction, secret: str) -> Caller:
    """A token is 256 random bits, so a plain hash keeps it safe and can be looked up."""
    token = tx.tokens.active(sha256(secret.encode(errors="replace")))
    if token is None:
        raise Unauthenticated("the token is unknown or revoked")
    return Caller(token.holder, frozenset(token.scopes.split()))


def check_holder(holder: str) -> None:
    if not schema.is_a(holder, "slug") or holder in (OPERATOR, ANONYMOUS, "root"):
        raise Invalid(f"{holder!r} cannot name a holder: use lowercase letters, digits and dashes")


def issue(tx: Transaction, holder: str, scopes: Collection[str]) -> Json:
    """Make a token. This is the only time that its secret is seen."""
    check_holder(holder)
    for scope in scopes:
        source = scope.removeprefix(_IMPORT) if scope.startswith(_IMPORT) else None
        if scope not in SCOPES and source != "*" and not schema.is_a(source, "slug"):
            raise Invalid(
                f"no scope {scope!r}; there are: {', '.join(SCOPES)}, import:SOURCE, import:*"
            )
    granted = {*scopes, *(["publish"] if any(s.startswith(_IMPORT) for s in scopes) else [])}
    secret = _TOKEN_PREFIX + secrets.token_urlsafe(32)
    token = Token(sha256(secret.encode()), holder, " ".join(sorted(granted)), timestamp())
    tx.tokens.add(token)
    return describe(token) | {"token": secret}


def revoke(tx: Transaction, which: str) -> list[str]:
    """Revoke one token by its id, or all of a holder's. Return their ids."""
    found = [token for token in tx.tokens.all() if which in (short(token.hash), token.holder)]
    if not found:
        raise NotFound(f"no token has the id or the holder {which!r}")
    for token in found:
        tx.tokens.revoke(token.hash, timestamp())
    return [short(token.hash) for token in found]


def describe(token: Token) -> Json:
    return {
        "id": short(token.hash),
        "holder": token.holder,
        "scopes": token.scopes.split(),
        "createdAt": token.created_at,
        "revokedAt": token.revoked_at,
    }
