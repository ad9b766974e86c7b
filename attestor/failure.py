"""How any part of a job ends it early. The worker uses this too, so it runs no ledger code."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ledger.records.states import RunStatus


class Failure(Exception):
    """The job ends with this run status."""

    def __init__(self, status: "RunStatus", detail: str) -> None:
        super().__init__(detail)
        self.status: RunStatus = status
        self.detail = detail


class Unjudgeable(Failure):
    """The problem is at fault and the kernel is not, at whatever stage of the job that shows."""

    def __init__(self, reason: str) -> None:
        super().__init__("incomplete_evidence", f"this case cannot be judged: {reason}")


class Noisy(Failure):
    """The machine disturbed the timing, and another try may go better."""

    def __init__(self, reason: str) -> None:
        super().__init__("incomplete_evidence", reason)


class Unsealable(Failure):
    """The kernel gets no sealed time, and keeps the verdict that it has."""

    def __init__(self, reason: str) -> None:
        super().__init__("incomplete_evidence", reason)
