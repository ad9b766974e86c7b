"""The threads in which a server reads for attestors.

After a restart a whole fleet asks at once. In the threads that serve pages, each reader would wait
behind all of it.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_pool = ThreadPoolExecutor(2, "attestor")


async def run(read: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_pool, read)
