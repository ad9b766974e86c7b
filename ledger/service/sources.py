"""A revision's code as text, and its changes from the author's previous submission."""

import difflib

from ledger.core.canonical import Json
from ledger.policy.facts import Facts
from ledger.records.kernel import SINGLE_FILE
from ledger.records.manifest import Manifest
from ledger.service import words
from ledger.service.instance import Transaction

MAX_SHOWN_BYTES = 1 << 20
# Comparing takes time that can grow with the square of this.
MAX_DIFF_LINES = 3_000


def code(tx: Transaction, held: Manifest, credit: Json, include: bool) -> Json | None:
    kernel = tx.facts.source(held)
    if kernel is None:
        return None
    shown = {
        "fileName": file_name(held, kernel.main),
        "language": held.spec["callable"]["language"],
        "license": credit.get("license") or held.spec["licensing"].get("concluded"),
        "attribution": credit.get("attribution"),
    }
    if not include:
        return shown
    files: list[Json] = []
    room = MAX_SHOWN_BYTES
    for path in sorted(kernel.files, key=lambda path: path != kernel.main):
        text = _text(tx.facts, kernel.files[path], room)
        room -= len(text or "")
        files.append({"path": file_name(held, path), "digest": kernel.files[path], "content": text})
    content = files[0]["content"]
    return shown | {"content": content, "files": files, "diff": _changes(tx, held, content)}


def file_name(revision: Manifest, path: str) -> str:
    """The author's own name for a one-file kernel, which is text to show and never a path."""
    return str(
        revision.spec.get("source", {}).get("fileName", path) if path == SINGLE_FILE else path
    )


def _text(facts: Facts, digest: str, room: int = MAX_SHOWN_BYTES) -> str | None:
    logged = facts.log.find("blob", digest)
    if logged is None or logged.entry["size"] > room:
        return None
    return facts.log.blob(digest).decode(errors="replace")


def _changes(tx: Transaction, held: Manifest, content: str | None) -> Json | None:
    earlier = tx.catalogue.previous_submission(tx.facts.entry(held.digest).index)
    previous = tx.facts.need(earlier) if earlier else None
    kernel = tx.facts.source(previous) if previous else None
    before = _text(tx.facts, kernel.main_digest) if kernel else None
    if previous is None or before is None or content is None:
        return None
    if max(len(before.splitlines()), len(content.splitlines())) > MAX_DIFF_LINES:
        return None
    return {
        "previousSlug": words.slugs(tx.facts, previous)[0],
        "previousName": previous.title,
        "previousDigest": previous.digest,
        "lines": diff(before, content),
    }


def diff(before: str, after: str) -> list[Json]:
    """Every line of both texts, each marked `ctx`, `del` or `add`."""
    old, new = before.splitlines(), after.splitlines()
    lines = []
    for change, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            lines += [("ctx", text) for text in old[a:b]]
        else:
            lines += [("del", text) for text in old[a:b]] + [("add", text) for text in new[c:d]]
    return [{"kind": kind, "text": text} for kind, text in lines]
