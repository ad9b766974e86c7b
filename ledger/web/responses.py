"""Replies that several routes share."""

from litestar import Response

from ledger.web.site import Req, Site, site

_YEAR = 365 * 24 * 3_600


def immutable_headers(served: Site, digest: str) -> dict[str, str]:
    """For bytes that their digest fixes for good. No browser may render them as a page."""
    return {
        "etag": f'"{digest}"',
        "cache-control": f"{'private' if served.closed else 'public'}, max-age={_YEAR}, immutable",
        "content-security-policy": "default-src 'none'; sandbox",
    }


def immutable(request: Req, digest: str, content: bytes, media_type: str) -> Response[bytes]:
    headers = immutable_headers(site(request), digest)
    if media_type == "application/octet-stream":
        headers["content-disposition"] = "attachment"
    known = [
        tag.strip().removeprefix("W/")
        for tag in request.headers.get("if-none-match", "").split(",")
    ]
    if headers["etag"] in known or known == ["*"]:
        return Response(b"", status_code=304, headers=headers)
    return Response(content, media_type=media_type, headers=headers)
