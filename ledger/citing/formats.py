"""Citations as text, BibTeX and CSL-JSON."""

import json
import re
import unicodedata
from itertools import accumulate

from ledger.citing import pin
from ledger.core.canonical import Json, short
from ledger.records.manifest import IMPLEMENTATION, OPERATION, RUN
from ledger.records.quantities import spell_figure, timestamp

FORMATS = ("text", "bibtex", "csl")

_PAGES = {RUN: "runs", IMPLEMENTATION: "implementations", OPERATION: "operations"}
_TEX = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}
_LONE_BRACES = {"{": r"\textbraceleft{}", "}": r"\textbraceright{}"}
_CSL_TAG = re.compile(r"<(?=/?(?:i|b|sc|sub|sup|span)\b)")


def page_of(kind: str, digest: str) -> str:
    return f"/{_PAGES.get(kind, 'records')}/{digest}"


def cite(facts: Json, site: str) -> Json:
    """The facts with a `permalink` under a site's address, today's date, and every format."""
    link = site.rstrip("/") + page_of(facts["kind"], facts["subject"])
    # Whatever TeX or a reference manager could act on is percent-encoded.
    link = re.sub(r"[^\w:/.\[\]~%-]", lambda c: "%" + c[0].encode().hex("%").upper(), link)
    cited = facts | {"permalink": link, "accessed": timestamp()[:10]}
    return cited | {"text": _text(cited), "bibtex": _bibtex(cited), "csl": [_csl(cited)]}


def spell(cited: Json, format: str) -> str:
    return (
        json.dumps(cited["csl"], indent=2, ensure_ascii=False) if format == "csl" else cited[format]
    )


def _plain(text: str) -> str:
    """One line, with no control character and no override of direction."""
    unsafe = ("Cc", "Cs")
    kept = (" " if unicodedata.category(c) in unsafe else c for c in text)
    return " ".join(re.sub("[\u202a-\u202e\u2066-\u2069]", "", "".join(kept)).split())


def _note(cited: Json) -> str:
    figure = spell_figure(cited["primary"]) if cited["primary"] else "Measured"
    where = f"{cited['hardware']}, {cited['workloadSummary']}"
    parts = [f"{figure} on {where}"] if cited["hardware"] else []
    parts += [f"Imported from {cited['source']}"] if cited["source"] else []
    parts += [flaw.capitalize() for flaw in pin.flaws(cited)]
    return _plain(". ".join([*parts, pin.spell(cited)]))


def _publisher(cited: Json) -> str:
    return f"Kernel Ledger, {cited['origin']}"


def _key(cited: Json) -> str:
    return f"kledger-{short(cited['subject'])}"


def _text(cited: Json) -> str:
    parts = [", ".join(cited["authors"]), f"{cited['title']} ({cited['issued'][:4]})"]
    parts += [
        _publisher(cited),
        _note(cited),
        f"{cited['permalink']} (accessed {cited['accessed']})",
    ]
    return _plain(". ".join(filter(None, parts))) + "."


def _tex(text: str) -> str:
    # BibTeX counts even an escaped brace, so one with no partner could end the field.
    depths = [0, *accumulate((c == "{") - (c == "}") for c in text)]
    table = _TEX if min(depths) == depths[-1] == 0 else _TEX | _LONE_BRACES
    return re.sub("-(?=-)", "-{}", "".join(table.get(c, c) for c in _plain(text)))


def _bibtex(cited: Json) -> str:
    # Inner braces keep a title's capitals, and keep `and` or a comma from splitting a name.
    fields = {
        "author": " and ".join(f"{{{_tex(name)}}}" for name in cited["authors"]),
        "title": f"{{{_tex(cited['title'])}}}",
        "year": cited["issued"][:4],
        "howpublished": _tex(_publisher(cited)),
        "note": f"{_tex(_note(cited))}. Accessed {cited['accessed']}",
        "url": cited["permalink"],
        "urldate": cited["accessed"],
    }
    lines = (f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@misc{{{_key(cited)},\n{''.join(lines)}}}"


def _csl(cited: Json) -> Json:
    def text(value: str) -> str:
        # CSL reads a few HTML tags as formatting and has no escape. A word joiner is invisible.
        return _CSL_TAG.sub("<\u2060", _plain(value))

    def date(day: str) -> Json:
        return {"date-parts": [[int(part) for part in day.split("-")]]}

    authors = [{"literal": text(name)} for name in cited["authors"]]
    return {
        "id": _key(cited),
        "type": "software" if cited["kind"] == IMPLEMENTATION else "dataset",
        "title": text(cited["title"]),
        **({"author": authors} if authors else {}),
        # Styles capitalise English titles, which would turn µs into megaseconds.
        "language": "und",
        "publisher": text(_publisher(cited)),
        "issued": date(cited["issued"]),
        "accessed": date(cited["accessed"]),
        "URL": cited["permalink"],
        "note": text(_note(cited)),
    }
