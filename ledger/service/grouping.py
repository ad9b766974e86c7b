"""Serving together the requests that wait together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Request = TypeVar("Request")
Reply = TypeVar("Reply")

LINGER_SECONDS = 0.001


class Groups(Generic[Request, Reply]):
    """Requests that arrive while one group is served make up the next. For one event loop.

    `serve` gives each request's reply or error. If it raises, so does every request of the group.
    """

    def __init__(
        self,
        serve: Callable[[Sequence[Request]], Awaitable[Sequence[Reply | Exception]]],
        most: int,
        *,
        lingers: bool = False,
    ) -> None:
        self._serve, self._most, self._lingers = serve, most, lingers
        self._waiting: list[tuple[Request, asyncio.Future[Reply | Exception]]] = []
        self._server: asyncio.Task[None] | None = None
        self._recent_clients = 0

    async def ask(self, request: Request) -> Reply:
        future: asyncio.Future[Reply | Exception] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        if self._server is None or self._server.done():
            self._server = asyncio.create_task(self._serve_all())
        if isinstance(result := await future, Exception):
            raise result
        return result

    async def _serve_all(self) -> None:
        while self._waiting:
            if self._lingers:
                await self._linger()
            taken, self._waiting = self._waiting[: self._most], self._waiting[self._most :]
            try:
                results = await self._serve([request for request, _ in taken])
            except Exception as error:  # noqa: BLE001 - it is raised in every request that waits
                results = [error for _ in taken]
            self._recent_clients = min(self._most, len(taken) + len(self._waiting))
            for (_, future), result in zip(taken, results, strict=True):
                if not future.cancelled():
                    future.set_result(result)

    async def _linger(self) -> None:
        """Wait while the clients of the last group keep coming back. A lone client never waits."""
        seen = 0
        while seen < len(self._waiting) < self._recent_clients:
            seen = len(self._waiting)
            await asyncio.sleep(LINGER_SECONDS)
