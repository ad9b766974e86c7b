"""Kernel Ledger: GPU kernel timings, stored by digest, rerun, signed and checkable offline.

The names in `__all__` are the public API, and keep working in every later release. Every module
beneath this one is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ledger.core.errors import CouldNotCheck, Forbidden, Invalid, LedgerError, NotFound

if TYPE_CHECKING:
    from ledger.api import Ledger, connect
    from ledger.offline import digest, verify_proof

__all__ = [
    "CouldNotCheck",
    "Forbidden",
    "Invalid",
    "Ledger",
    "LedgerError",
    "NotFound",
    "connect",
    "digest",
    "verify_proof",
]

_HOMES = {"Ledger": "api", "connect": "api", "digest": "offline", "verify_proof": "offline"}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    """Load on first use, so that verifying a proof loads no database."""
    if name not in _HOMES:
        raise AttributeError(f"module 'ledger' has no attribute {name!r}")
    return getattr(import_module(f"ledger.{_HOMES[name]}"), name)
