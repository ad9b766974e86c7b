"""The routes that only KernelIndex's clients ask for."""

from collections.abc import Callable
from typing import TypeVar

from litestar import get, post
from litestar.concurrency import sync_to_thread

from ledger.protocol.replies.kernelindex_routes import (
    Aligned,
    CoverageGrid,
    GpuList,
    NewsFeed,
    Resolution,
    Resolutions,
    SourceList,
)
from ledger.protocol.requests import CompareRequest, ResolveBatch, ResolveRequest
from ledger.records.quantities import timestamp
from ledger.service.read.kernelindex import comparisons, news, resolving, totals
from ledger.service.transaction import Transaction
from ledger.web.api.lists import Text
from ledger.web.api.openapi import body
from ledger.web.bodies import request_body
from ledger.web.site import Req, site

T = TypeVar("T")


@post("/resolve/kernel", status_code=200, operation_class=body("requests#/$defs/resolve"))
async def resolve_kernel(request: Req) -> Resolution:
    """The best kernels for an operation, a GPU and a case."""
    asked = await request_body(request, ResolveRequest)
    return await _read(request, lambda tx: resolving.resolve(tx, asked))


@post("/resolve/kernel/batch", status_code=200, operation_class=body("requests#/$defs/resolves"))
async def resolve_kernels(request: Req) -> Resolutions:
    """The same for each request, in order."""
    asked = await request_body(request, ResolveBatch)
    found = await _read(request, lambda tx: [resolving.resolve(tx, one) for one in asked.requests])
    return {"results": found, "generatedAt": timestamp()}


@post("/compare", status_code=200, operation_class=body("requests#/$defs/compare"))
async def compare(request: Req) -> Aligned:
    """What `comparisons` says, in the shape of KernelIndex's reply."""
    asked = await request_body(request, CompareRequest)
    return await _read(request, lambda tx: comparisons.compare(tx, asked.runs))


@get("/hardware")
async def hardware(request: Req) -> GpuList:
    """Each GPU on which a run was measured."""
    return {"hardware": await _read(request, totals.hardware), "generatedAt": timestamp()}


@get("/sources")
async def sources(request: Req) -> SourceList:
    """Each source from which runs were imported."""
    return {"sources": await _read(request, totals.sources), "generatedAt": timestamp()}


@get("/coverage")
async def coverage_grid(request: Req) -> CoverageGrid:
    """The sources, and the ranked runs of each family of operations on each GPU."""
    return await _read(request, totals.coverage)


@get("/feed")
async def feed(request: Req, since: Text = None) -> NewsFeed:
    """The records broken, runs imported and runs corrected in the last 30 days, newest first."""
    return await _read(request, lambda tx: news.feed(tx, since))


async def _read(request: Req, answer: Callable[[Transaction], T]) -> T:
    def read() -> T:
        with site(request).instance.read() as tx:
            return answer(tx)

    return await sync_to_thread(read)


ROUTES = (resolve_kernel, resolve_kernels, compare, hardware, sources, coverage_grid, feed)
