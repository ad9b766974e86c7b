"""Signing in from a browser.

The cookie is not the token: it names the token's hash and an expiry, under a MAC. So a stolen
cookie can never publish, a copy of the database makes no cookie, and revoking the token ends it.
"""

import hmac
import secrets
import time

from ledger.core.canonical import sha256
from ledger.core.errors import Invalid
from ledger.service import access
from ledger.service.access import Caller
from ledger.service.instance import Instance

COOKIE = "kledger_session"
SECONDS = 12 * 3_600

_SCOPES = frozenset({"read", "note"})


class Sessions:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._own_secret = secrets.token_bytes(32)

    def begin(self, token: str) -> str:
        with self._instance.read() as tx:
            access.authenticate(tx, token)
        terms = f"{sha256(token.encode())}.{int(time.time()) + SECONDS}"
        return f"{terms}.{_mac(self._secret(), terms)}"

    def resume(self, cookie: str) -> Caller | None:
        terms, _, mac = cookie.rpartition(".")
        hashed, _, expiry = terms.partition(".")
        if not _same(mac, _mac(self._secret(), terms)) or int(expiry) < time.time():
            return None
        with self._instance.read() as tx:
            token = tx.tokens.active(hashed)
        return Caller(token.holder, _SCOPES.intersection(token.scopes.split())) if token else None

    def _secret(self) -> bytes:
        """Ed25519 is deterministic, so all the servers of one ledger derive the same secret.

        It is never kept, so that a stolen registrar key makes no cookie once it is replaced.
        """
        try:
            return self._instance.key("registrar").sign(b"kernel-ledger session secret v1")
        except Invalid:
            return self._own_secret  # A mirror has no keys.


def form_token(cookie: str) -> str:
    """What a form must send back. No other site can read the cookie, and so work it out."""
    return _mac(cookie.encode(errors="replace"), "form")


def accepts(cookie: str, sent: str) -> bool:
    return _same(sent, form_token(cookie))


def _mac(secret: bytes, text: str) -> str:
    return hmac.digest(secret, ascii(text).encode(), "sha256").hex()


def _same(sent: str, expected: str) -> bool:
    return hmac.compare_digest(sent.encode(errors="replace"), expected.encode())
