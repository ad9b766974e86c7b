"""Citing a record, and checking a citation later."""

from ledger.citing.checking import check
from ledger.citing.formats import FORMATS, cite, page_of, spell

__all__ = ["FORMATS", "check", "cite", "page_of", "spell"]
