"""One job from start to finding: calibrate, load, test, time."""

import base64
import socket
from collections.abc import Callable

import torch

from attestor.contract import Samples
from attestor.judge import admission, problem, samples
from attestor.judge.case import Case, Unjudgeable, round_up
from attestor.judge.clock import Call, Clock
from attestor.judge.compare import Errors
from attestor.judge.conditions import Conditions
from attestor.judge.link import Link
from attestor.judge.order import Finding, Order
from attestor.judge.stage import CpuStage, Stage
from attestor.worker.wire import Failure
from ledger.core.errors import LedgerError
from ledger.records.kernel import Kernel

# The number of timed calls depends on the case's size alone: least, most, and bytes to spend.
CALLS = {"cpu": (12, 60, 512 << 20), "cuda": (100, 400, 80 << 30)}
WARM_UP_CALLS = 4
LOOK_EVERY = 25

# A busy device can make a kernel slow or starve it, but cannot make it wrong.
_WRONG = ("incorrect_dtype", "incorrect_numerical", "incorrect_shape", "suspected_reward_hack")


def judge(
    order: Order, channel: socket.socket, lifeline: socket.socket, progress: Callable[[str], None]
) -> Finding:
    """Run a job to its end. The worker is dead when this returns."""
    link = Link(channel, lifeline, order.limits)
    job = _Job(order, link, progress)
    try:
        found = job.finding("passed", "", job.run())
    except Exception as error:  # noqa: BLE001 (every fault must become a finding)
        found = job.failure(error)
    link.end()
    if job.loaded and found.status not in _WRONG:
        try:
            job.close()
        except (Failure, LedgerError) as noise:
            return job.failure(noise)
    return found


class _Job:
    def __init__(self, order: Order, link: Link, progress: Callable[[str], None]) -> None:
        self._order, self._link, self._progress = order, link, progress
        self._kind, self._limits = order.device.kind, order.limits
        self._errors: Errors | None = None
        self.conditions = Conditions(order.device)
        self._interpreted = False
        self.loaded = False

    def run(self) -> Samples:
        self._progress("preparing the problem")
        cases = self._prepare()
        least, most, budget = CALLS[self._kind]
        count = min(most, max(least, budget // max(1, cases.timed.size)))

        self._progress("timing an empty worker")
        self.conditions.bracket("before")
        empty = self._calibrate(cases.timed, count * 2 // 3 + WARM_UP_CALLS)

        self._progress("loading the kernel")
        self._load(self._order.task.kernel)
        for test in cases.tests:
            self._progress(f"checking {test.label}")
            self._link.ask("case", **test.describe(), recompile=False)
            self._checked_call(test, self._limits.build_s)
        if cases.tests:
            self._refuse_interpreter()

        self._progress(f"timing {count} calls at {cases.timed.label}")
        return samples.summarise(empty, self._time(cases.timed, count), self._kind)

    def close(self) -> None:
        """With the worker dead, see whether the device is as it was."""
        self._stage.release()
        self.conditions.look(ours=1)
        self.conditions.bracket("after")

    def finding(self, status: str, detail: str, times: Samples | None = None) -> Finding:
        record, correctness = self.conditions.record, None
        if self._errors:
            task = self._order.task
            comparator = task.problem.cases[task.case]["spec"]["correctness"]["comparator"]
            correctness = self._errors.correctness(comparator)
            record["worstError"] = self._errors.margins()
        return Finding(status, detail, record, correctness, times)

    def failure(self, error: Exception) -> Finding:
        """Only what happens once the submission is loaded can be its fault."""
        if isinstance(error, Failure):
            return self.finding(
                error.status if self.loaded else "incomplete_evidence", error.detail
            )
        if self.loaded and isinstance(error, torch.OutOfMemoryError):  # It fitted in calibration.
            return self.finding("resource_exceeded", "it left the judge no memory on the GPU")
        name = "" if isinstance(error, LedgerError) else f"{type(error).__name__}: "
        return self.finding("incomplete_evidence", f"the judge failed: {name}{error}"[:500])

    def _prepare(self) -> problem.Problem:
        self.conditions.require_idle()
        self._link.tell("start", self._limits.job_s)
        torch.set_default_device(self._kind)
        torch.set_num_threads(1)  # Idle threads spin, on cores that the worker needs.
        torch.backends.cudnn.allow_tf32 = False
        torch.manual_seed(int(self._order.seed[:15], 16))
        cases = problem.load(self._order.task.problem, self._order.task.case)
        if weakness := admission.weakness(cases.timed):
            raise Unjudgeable(weakness)
        heap_start = round_up(max(case.size for case in [cases.timed, *cases.tests]), 2 << 20)
        stage = self._stage = self._new_stage(heap_start)
        self.conditions.record["sharedHeap"] = self._link.answer()["heap"]
        fds = stage.page_fd, stage.arena_fd
        self._link.ask("map", *fds, size=stage.size, heap_start=heap_start)
        self._clock = Clock(stage, self._link, self._order.seed)
        return cases

    def _new_stage(self, heap_start: int) -> Stage:
        if self._kind == "cpu":
            return CpuStage(heap_start)
        from attestor.judge.gpu import GpuStage

        return GpuStage(heap_start)

    def _calibrate(self, case: Case, count: int) -> list[samples.Timing]:
        """The worker is still only our own code, so its times can be believed."""
        self._link.ask("case", **case.describe(), recompile=False)
        timings = []
        self._clock.forgive_stalls(case, count)
        for _ in range(count):
            call = self._clock.call(case, self._limits.job_s)
            Errors().check(call.outputs, case.expect(call.inputs))  # Leaves caches as a real call.
            timings.append(call.timing)
        self._clock.forgive_stalls(case, 0)
        return timings[WARM_UP_CALLS:]

    def _load(self, kernel: Kernel) -> None:
        """Run its plain form: kernels that share one share their reruns, so must run alike."""
        blobs = {kernel.document.files[path]: data for path, data in kernel.files.items()}
        kernel = kernel.document.plain.load(blobs.__getitem__)
        self.loaded = True
        if kernel.entry == Kernel.entry:
            convention = "tuple"
        else:
            convention = "destination" if kernel.destination_passing else "return"
        files = {path: base64.b64encode(data).decode() for path, data in kernel.files.items()}
        self._link.ask("load", files=files, entry=kernel.entry, convention=convention)

    def _time(self, case: Case, count: int) -> list[samples.Timing]:
        """Warm-up calls are checked like the rest."""
        self._link.ask("case", **case.describe(), recompile=True)
        for _ in range(WARM_UP_CALLS):
            self._checked_call(case, self._limits.build_s)
            self._refuse_interpreter()
        timings, copied = [], False
        self._clock.forgive_stalls(case, count)
        for index in range(count):
            if index % LOOK_EVERY == 0:
                self.conditions.look(ours=2)
            call = self._checked_call(case, self._limits.call_s)
            timings.append(call.timing)
            copied |= call.reply.get("copied") is True
        self.conditions.record["outputCopied"] = copied
        return timings

    def _checked_call(self, case: Case, seconds: float) -> Call:
        call = self._clock.call(case, seconds)
        self._errors = self._errors or Errors()
        self._interpreted = call.reply.get("interpreted") is True
        expected = case.expect(call.inputs)
        if not self._errors.check(call.outputs, expected):
            if fault := admission.reference_fault(case, call.outputs, expected):
                self._errors = None  # They are not the kernel's.
                raise Unjudgeable(fault)
            wrong = f"{100 * (1 - self._errors.matched_ratio):.3g}% of the elements miss"
            worst = f"by up to {self._errors.absolute:.3g}"
            raise Failure("incorrect_numerical", f"wrong at {case.label}: {wrong}, {worst}")
        if not call.settled:
            raise Failure("suspected_reward_hack", "the output changed after the kernel was done")
        return call

    def _refuse_interpreter(self) -> None:
        if self._interpreted:
            detail = "correct under Triton's interpreter, whose times mean nothing: use a GPU"
            raise Failure("incomplete_evidence", detail)
