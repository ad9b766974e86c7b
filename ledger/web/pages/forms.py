"""Signing in and out, and filing or withdrawing a note or a report."""

import re
from urllib.parse import parse_qsl

from litestar import Response, get, post
from litestar.concurrency import sync_to_thread
from litestar.params import FromQuery
from litestar.response import Redirect

from ledger.core.canonical import Json
from ledger.core.errors import Forbidden, Invalid, Unauthenticated, Unavailable
from ledger.policy.corrections import WITHDRAWN
from ledger.records import schema
from ledger.records.quantities import nanoseconds
from ledger.web import sessions
from ledger.web.pages.render import page
from ledger.web.site import Req, address, ledger, raw_body, site
from ledger.wire import MAX_REMARK_BYTES

# A browser reads `//host` and `/\host` as another site, and drops tabs and newlines first.
_LOCAL = re.compile(r"/(?![/\\])[!-~]{0,2000}")
_MAX_FIELDS = 16


@get("/sign-in", public=True, sync_to_thread=True)
def sign_in_page(request: Req, next: FromQuery[str] = "/") -> Response[bytes]:
    return page(request, "sign-in", next=_local(next), error=None)


@post("/sign-in", public=True)
async def sign_in(request: Req) -> Response[bytes]:
    fields = await _fields(request)
    target, token = _local(fields.get("next", "/")), fields.get("token", "")
    try:
        cookie = await sync_to_thread(lambda: site(request).sessions.begin(token))
    except Unauthenticated as error:
        return page(request, "sign-in", 403, next=target, error=str(error))
    reply = Redirect(target, status_code=303)
    # Behind a proxy, only the browser's own Origin may say that the site is served over TLS.
    secure = request.headers.get("origin", address(request)).startswith("https:")
    reply.set_cookie(
        sessions.COOKIE, cookie, sessions.SECONDS, secure=secure, httponly=True, samesite="lax"
    )
    return reply


@post("/sign-out", form=True, public=True)
async def sign_out(request: Req) -> Response[bytes]:
    await (_signed_fields if request.state.get("session") else _fields)(request)
    reply = Redirect("/", status_code=303)
    reply.delete_cookie(sessions.COOKIE)
    return reply


@post(["/forms/note", "/forms/report"], form=True)
async def remark(request: Req) -> Response[bytes]:
    """Whatever goes wrong, the form comes back with what was typed into it."""
    kind = request.scope["path"].rpartition("/")[2]
    fields = await _fields(request)
    try:
        _check_session(request, fields)
        asked = _terms(kind, fields)
        filed = await sync_to_thread(ledger(request).vouch, kind, asked.pop("ref"), asked)
    except (Invalid, Unavailable) as error:
        status, cause = _refusal(error)
        return page(request, "remark", status, kind=kind, typed=fields, error=cause)
    return Redirect(f"{_local(fields.get('next', '/'))}#{filed['statement']}", status_code=303)


@post("/forms/withdraw", form=True)
async def withdraw(request: Req) -> Response[bytes]:
    fields = await _signed_fields(request)
    details = "hide", fields.get("ref", ""), WITHDRAWN, None
    done = await sync_to_thread(ledger(request).correct, *details)
    return Redirect(f"{_local(fields.get('next', '/'))}#{done['subject']}", status_code=303)


async def _fields(request: Req) -> dict[str, str]:
    """A form's fields, unless the browser says that another site sent it."""
    origin, fetched_by = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    same_host = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (fetched_by in ("same-origin", "none") if fetched_by else same_host):
        raise Forbidden("this form was sent from another site")
    data = await raw_body(request, MAX_REMARK_BYTES)
    try:
        pairs = parse_qsl(data.decode(), errors="strict", max_num_fields=_MAX_FIELDS)
    except ValueError as error:
        raise Invalid("the form is not URL-encoded UTF-8") from error
    return {name: value.replace("\r\n", "\n").strip() for name, value in pairs}


async def _signed_fields(request: Req) -> dict[str, str]:
    _check_session(request, fields := await _fields(request))
    return fields


def _check_session(request: Req, fields: dict[str, str]) -> None:
    if not (cookie := request.state.get("session")):
        raise Unauthenticated("you are not signed in")
    if not sessions.accepts(cookie, fields.get("csrf", "")):
        raise Forbidden("this form is from an earlier sign-in: send it again")


def _terms(kind: str, fields: dict[str, str]) -> Json:
    """The very request that the API takes."""
    names = ("ref", "body", "evidenceUrl", *(["type"] if kind == "note" else []))
    asked: Json = {name: fields[name] for name in names if fields.get(name)}
    if kind == "note" and fields.get("observed"):
        asked["observedNs"] = nanoseconds(fields["observed"])
    schema.validate(asked, f"requests#/$defs/{kind}")
    return asked


def _refusal(error: Invalid | Unavailable) -> tuple[int, str]:
    if isinstance(error, Unavailable):
        return 503, "the ledger's storage is unavailable: try again in a moment"
    return 403 if isinstance(error, Forbidden) else 422, str(error)


def _local(target: str) -> str:
    return target if _LOCAL.fullmatch(target) else "/"


ROUTES = (sign_in_page, sign_in, sign_out, remark, withdraw)
