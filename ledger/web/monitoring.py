"""Health, Prometheus metrics, and a JSON log line for each request."""

import json
import logging
import time
from functools import cache
from typing import Any

from litestar import Response, get
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    Histogram,
    generate_latest,
)

from ledger.core.canonical import Json
from ledger.records.quantities import timestamp
from ledger.store.jobs import STATES
from ledger.web.site import Req, site

log = logging.getLogger("kledger")

_registry = CollectorRegistry()
_requests = Histogram(
    "kledger_request_seconds", "Requests served.", ["method", "route", "status"], registry=_registry
)
_series = cache(_requests.labels)
_entries = Gauge("kledger_log_entries", "Entries in the log.", registry=_registry)
_jobs = Gauge("kledger_jobs", "Rerun jobs.", ["state"], registry=_registry)


@get("/healthz", sync_to_thread=True, public=True)
def health(request: Req) -> Json:
    """Succeeds if the database answers and its latest checkpoint verifies."""
    with site(request).instance.read() as tx:
        tx.checkpoint()
    return {"status": "ok"}


@get("/metrics", sync_to_thread=True, media_type="text/plain")
def metrics(request: Req) -> Response[bytes]:
    """Prometheus metrics. Requests are this process's; entries and jobs are the ledger's."""
    with site(request).instance.read() as tx:
        _entries.set(tx.log.size())
        counts = tx.catalogue.job_counts()
    for state in STATES:
        _jobs.labels(state).set(counts.get(state, 0))
    return Response(generate_latest(_registry), headers={"Content-Type": CONTENT_TYPE_LATEST})


def observed(app: ASGIApp) -> ASGIApp:
    """Time and log every request that reaches a route."""

    async def observing(scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                note(scope, scope["path_template"], message["status"], time.perf_counter() - start)
            await send(message)

        await app(scope, receive, sending)

    return observing


def note(scope: Any, route: str, status: int, seconds: float) -> None:
    # Labelled by the route's template: a label that callers choose would grow without bound.
    _series(scope["method"], route, status).observe(seconds)
    if log.isEnabledFor(logging.INFO):
        caller = scope["state"].get("caller")
        request = {"method": scope["method"], "path": scope["path"], "status": status}
        fields = request | {"ms": round(seconds * 1e3, 1), "caller": caller and caller.name}
        log.info("request", extra={"fields": fields})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": timestamp(),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}))
