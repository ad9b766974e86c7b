"""How often our own processes look for cycles. A program that imports us keeps its own setting."""

import gc


def for_bulk_work() -> None:
    """Parsed JSON is many small containers and no cycles, so looking often finds nothing."""
    gc.set_threshold(300_000)


def for_serving() -> None:
    """A failed request's cycle may hold its whole body. What start-up made is there to stay."""
    gc.freeze()
    gc.set_threshold(10_000)
