"""From a view model to HTML. Every value is escaped, and nothing inline may run or style."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from litestar import Response
from markupsafe import Markup, escape

from ledger import citing
from ledger.core.canonical import short
from ledger.policy.levels import LEVELS
from ledger.records.quantities import spell_duration, spell_figure
from ledger.records.statement import NOTE_TYPES
from ledger.web import sessions
from ledger.web.pages import assets, charts, code, wording
from ledger.web.site import Req, address, site
from ledger.wire import API

POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

# Controls, separators and overrides of direction can make code or a name read as something else.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_DIGEST = re.compile("sha256:[0-9a-f]{64}")


def page(request: Req, template: str, status: int = 200, /, **context: Any) -> Response[bytes]:
    served, cookie = site(request), request.state.get("session")
    query = request.scope["query_string"].decode("latin-1")
    html = _TEMPLATES.get_template(f"{template}.html").render(
        origin=served.instance.trust.origin,
        mirror=served.instance.is_mirror,
        address=address(request),
        here=quote(request.scope["path"], safe="/:", errors="replace") + (query and f"?{query}"),
        user=request.state.caller if cookie else None,
        csrf=sessions.form_token(cookie) if cookie else None,
        **context,
    )
    headers = {"Content-Security-Policy": POLICY}
    return Response(html.encode(), status_code=status, media_type="text/html", headers=headers)


def _visible(value: Any) -> Any:
    if not isinstance(value, str) or not _INVISIBLE.search(value):
        return value
    return type(value)(_INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], str(value)))


def _linked(text: str) -> Markup:
    """Text in which every whole digest leads to its record."""
    link = r'<a href="/records/\g<0>"><code>\g<0></code></a>'
    return Markup(_DIGEST.sub(link, str(escape(text))))


def _url(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    auto_reload=False,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {
    "API": API,
    "LEVELS": LEVELS,
    "NOTE_TYPES": NOTE_TYPES,
    "asset": assets.url,
    "charts": charts,
    "code": code,
    "page_of": citing.page_of,
    "spell_citation": citing.spell,
    "url": _url,
    "wording": wording,
}
_TEMPLATES.filters |= {
    "count": wording.count,
    "day": lambda moment: moment[:10],
    "duration": spell_duration,
    "figure": spell_figure,
    "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "linked": _linked,
    "number": "{:,}".format,
    "short": short,
    "spaced": lambda token: token.replace("_", " "),
}
