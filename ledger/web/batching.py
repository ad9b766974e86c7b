"""Doing at once the work of requests that wait together."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from litestar.concurrency import sync_to_thread

Question = TypeVar("Question")
Answer = TypeVar("Answer")

MAX_BATCH = 256
MAX_BRIEF_BATCH = 32
LINGER_S = 0.001


class Batcher(Generic[Question, Answer]):
    """Answers, in one call, all that were asked while the last call ran.

    A question is never answered by a call that began before it was asked, so nothing is stale.
    `answer` gives, for each question, its answer or the error to raise for it.

    The call runs in a thread, unless it is `brief`: it never waits for a lock or a network, and is
    over sooner than a thread could be woken. Any other call waits while questions keep coming.
    """

    def __init__(
        self,
        answer: Callable[[list[Question]], Sequence[Answer | Exception]],
        *,
        brief: bool = False,
    ) -> None:
        self._answer, self._brief = answer, brief
        self._company = 0
        self._waiting: list[tuple[Question, asyncio.Future[Answer | Exception]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def ask(self, question: Question) -> Answer:
        future: asyncio.Future[Answer | Exception] = asyncio.get_running_loop().create_future()
        self._waiting.append((question, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        if isinstance(answer := await future, Exception):
            raise answer
        return answer

    async def _work(self) -> None:
        while self._waiting:
            await self._gather()
            most = MAX_BRIEF_BATCH if self._brief else MAX_BATCH
            taken, self._waiting = self._waiting[:most], self._waiting[most:]
            try:
                answers = await self._call([question for question, _ in taken])
            except Exception as error:  # noqa: BLE001 - it is raised in every request that waits
                answers = [error] * len(taken)
            self._company = min(MAX_BATCH, len(taken) + len(self._waiting))
            for (_, future), answer in zip(taken, answers, strict=True):
                if not future.cancelled():
                    future.set_result(answer)
            await asyncio.sleep(0)  # A brief call has let nothing else run.

    async def _gather(self) -> None:
        """Those who were just answered may be about to ask again. A lone client never waits."""
        seen = 0
        while not self._brief and seen < len(self._waiting) < self._company:
            seen = len(self._waiting)
            await asyncio.sleep(LINGER_S)

    async def _call(self, questions: list[Question]) -> Sequence[Answer | Exception]:
        if self._brief:
            return self._answer(questions)
        return await sync_to_thread(self._answer, questions)
