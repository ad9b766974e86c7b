"""Asking a ledger what its users ask, and comparing the answers with a release's."""

from tests.support.commands import kledger

# Wording for people, what depends on today's date, and cursors, which are opaque.
UNPINNED = {"reasons", "caveat", "advice", "summary", "then", "since", "warnings"}
UNPINNED |= {"accessed", "text", "bibtex", "csl", "next"}
UNPINNED |= {"cause", "unsound", "what", "waiting", "leaseExpired", "stale"}


def ask(question, web):
    """A question is a path to get, or a command's arguments."""
    if question.startswith("/"):
        return web.get(question).raise_for_status().json()
    return kledger(*question.split(), "--json").ok


def pinned(answer):
    if isinstance(answer, dict):
        return {name: pinned(value) for name, value in answer.items() if name not in UNPINNED}
    return list(map(pinned, answer)) if isinstance(answer, list) else answer


def known_to(released, answer):
    """An answer without the fields that were added after a release."""
    if isinstance(released, dict) and isinstance(answer, dict):
        return {name: known_to(released[name], answer[name]) for name in released.keys() & answer}
    if isinstance(released, list) and isinstance(answer, list) and len(released) == len(answer):
        return list(map(known_to, released, answer))
    return answer
