"""One job from start to report: prepare and calibrate every case, load, test, time each, seal."""

import pkgutil
import socket
from collections.abc import Collection, Sequence

import torch

from attestor.devices.stage import Stage, round_up
from attestor.failure import Failure, Noisy, Unjudgeable
from attestor.harness.judge import draws, measuring, memory, samples
from attestor.harness.judge.assignment import Assignment, Report
from attestor.harness.judge.channel import Channel, printable
from attestor.harness.judge.conditions import NoiseCheck
from attestor.harness.judge.conviction import Examiner
from attestor.harness.judge.inputs import Layout
from attestor.harness.judge.link import Link
from attestor.harness.judge.measuring import Measurement
from attestor.harness.judge.sealing import Sealing
from attestor.harness.judge.timer import Timer
from attestor.harness.verdict import WRONG, CaseVerdict, Conditions, Margins, Samples
from attestor.harness.worker import surroundings
from attestor.harness.worker.messages import Map, Start
from attestor.problems import case
from ledger.core.errors import LedgerError
from ledger.records.states import RunStatus


def judge(assignment: Assignment, sockets: Sequence[socket.socket], link: Link) -> Report:
    """Run a job to its end. The worker and the replayer are dead when this returns."""
    job = _Job(assignment, link, *(Channel(each, assignment.limits) for each in sockets))
    try:
        job.run()
    except Exception as error:  # noqa: BLE001 (every fault must become a verdict)
        job.fail(error)
    link.end("worker", "replayer")
    return job.close()


class _Job:
    def __init__(
        self, assignment: Assignment, link: Link, worker: Channel, replayer: Channel | None = None
    ) -> None:
        self._assignment, self._link = assignment, link
        self._channel, self._replayer, self._unsealed = worker, replayer, ""
        self._device, self._limits = assignment.device, assignment.limits
        self._conditions: Conditions = {}
        self._noise = NoiseCheck(link, self._conditions, exclusive=self._device.exclusive)
        self._verdicts: dict[int, CaseVerdict] = {}
        self._copying: dict[int, str] = {}  # For each case that only copies, why it is weak.
        self._examiner: Examiner | None = None
        self._loaded = self._noisy = self._drew_at_import = False

    def run(self) -> None:
        self._link.progress("preparing the problem")
        self._noise.require_idle()
        recorder_class = self._device.recorder_class if self._replayer else None
        self._channel.tell(Start(recorder_class), self._limits.job_s)
        torch.set_default_device(self._device.torch_device)
        torch.set_num_threads(1)  # Idle threads spin, on cores that the worker needs.
        unused = draws.generator_states()
        loaded = {n: case.load(self._assignment.problem, n) for n in self._assignment.cases}
        self._drew_at_import = draws.generator_states() != unused
        self._at_import = surroundings.defaults()
        if not (measurements := self._study(loaded)):
            return
        first = loaded[self._assignment.cases[0]]
        tests = list(map(self._lay_out, first.tests))
        self._share_memory([*tests, *(each.layout for each in measurements.values())])
        self._channel.ask(surroundings.capture(self._assignment.problem.modules, self._at_import))

        self._link.progress("timing an empty worker")
        self._noise.require_steady(self._stage, "before")
        for measurement in measurements.values():
            measurement.calibrate(self._timer, self._channel, self._limits.job_s)

        examiner = self._new_examiner()
        self._load(examiner, tests)
        for number, measurement in measurements.items():
            try:
                self._settle(number, "passed", "", self._time(examiner, number, measurement))
            except (Unjudgeable, samples.TooShort) as error:  # A later case may yet be wrong.
                self._settle(number, error.status, error.detail)
            examiner = self._new_examiner()
        if self._replayer and all(verdict.samples for verdict in self._verdicts.values()):
            self._seal(self._replayer, measurements)

    def fail(self, error: Exception) -> None:
        """End at the first case that has no verdict. Only a loaded submission can be at fault."""
        self._note_noise(error)
        number = next(n for n in self._assignment.cases if n not in self._verdicts)
        status = (
            error.status if isinstance(error, Failure) and self._loaded else "incomplete_evidence"
        )
        detail = _described(error)
        if excuse := self._excuse_for(status):
            status, detail = "incomplete_evidence", f"{excuse}, {status}: {detail}"
        self._settle(number, status, detail)
        self._verdicts = {n: verdict for n, verdict in self._verdicts.items() if n <= number}

    def _excuse_for(self, status: RunStatus) -> str | None:
        """What else could be at fault. The interpreter gets bf16 wrong, and lacks libdevice."""
        if self._channel.interpreted and status != "incomplete_evidence":
            return "under Triton's interpreter"
        if self._drew_at_import and status.startswith("incorrect"):  # The worker draws others.
            return "on a problem whose import draws from or seeds a random generator"
        return None

    def close(self) -> Report:
        """With the worker dead, see whether the device is as it was."""
        self._refuse_if_all_copy([n for n, v in self._verdicts.items() if v.status == "passed"])
        verdicts = [self._verdicts[number] for number in sorted(self._verdicts)]
        if self._loaded and any(verdict.status not in WRONG for verdict in verdicts):
            try:
                self._stage.release()
                self._noise.require_alone(ours=1)
                self._noise.require_steady(self._stage, "after")
            except Failure as noise:
                self._note_noise(noise)
                void = CaseVerdict(noise.status, noise.detail)
                verdicts = [v if v.status in WRONG else void for v in verdicts]
        timed = any(verdict.samples for verdict in verdicts)
        mhz = self._noise.sm_clock_mhz if timed else None
        return Report(verdicts, self._conditions, mhz, self._unsealed, self._noisy)

    def _note_noise(self, error: Exception) -> None:
        """A job that has missed or failed must not get another try, whatever else befell it."""
        blameless = all(verdict.status == "passed" for verdict in self._verdicts.values())
        self._noisy |= blameless and isinstance(error, Noisy)

    def _study(self, loaded: dict[int, case.Cases]) -> dict[int, Measurement]:
        """A case that cannot be judged gets its verdict now, and the others go on."""
        budget = measuring.budget_of_each(self._device.budget, len(loaded))
        seed, measurements = self._assignment.seed, {}
        for number, cases in loaded.items():
            if len(loaded) > 1:
                self._link.progress(f"case {number}: studying {cases.timed.label}")
            try:
                measurements[number] = Measurement(self._lay_out(cases.timed), budget, seed)
            except (Unjudgeable, torch.OutOfMemoryError, MemoryError) as error:
                self._settle(number, "incomplete_evidence", _described(error))
            else:
                if weakness := measurements[number].layout.guard.only_copies:
                    self._copying[number] = weakness
        self._refuse_if_all_copy(measurements)
        return {n: each for n, each in measurements.items() if n not in self._verdicts}

    def _lay_out(self, one: case.Case) -> Layout:
        """No case inherits what another's generator has set."""
        surroundings.restore_defaults(self._at_import)
        return Layout(one, self._assignment.seed)

    def _refuse_if_all_copy(self, numbers: Collection[int]) -> None:
        """A kernel that only echoes its input must pass nothing, however right that is."""
        if all(number in self._copying for number in numbers):
            for number in numbers:
                refusal = Unjudgeable(self._copying[number])
                self._verdicts[number] = CaseVerdict(refusal.status, refusal.detail)

    def _share_memory(self, layouts: Sequence[Layout]) -> None:
        memory.release_spare(before_timing=True)  # The heap is sized by what is free.
        stage_class: type[Stage] = pkgutil.resolve_name(self._device.stage_class)
        heap_start = round_up(max(layout.capacity for layout in layouts), 2 << 20)
        stage = self._stage = stage_class(heap_start)
        stage.flushes = self._assignment.cache == "cold"
        self._conditions["sharedHeap"] = self._channel.answer().shared_heap  # To `Start`.
        self._channel.ask(Map(stage.size, stage.heap_start), stage.page_fd, stage.arena_fd)
        self._timer = Timer(stage, self._channel, self._assignment.seed)

    def _new_examiner(self) -> Examiner:
        self._examiner = Examiner(self._timer, self._channel, self._stage)
        return self._examiner

    def _load(self, examiner: Examiner, tests: Sequence[Layout]) -> None:
        self._link.progress("loading the kernel")
        self._loaded = True
        self._channel.ask(self._assignment.kernel)
        for test in tests:
            self._link.progress(f"checking {test.case.label}")
            memory.release_spare(before_timing=False)
            self._channel.ask(test.command(recompile=False))
            examiner.call(test, self._limits.build_s, may_retype=True)
        self._refuse_interpreter()

    def _time(self, examiner: Examiner, number: int, measurement: Measurement) -> Samples:
        """Warm-up calls are checked like the rest."""
        layout, conditions = measurement.layout, self._conditions
        prefix = f"case {number}: " if len(self._assignment.cases) > 1 else ""
        self._link.progress(f"{prefix}timing {measurement.calls} calls at {layout.case.label}")
        self._channel.ask(layout.command(recompile=True))
        memory.release_spare(before_timing=True)
        for _ in range(measuring.WARM_UP_CALLS):
            examiner.call(layout, self._limits.build_s, may_retype=True)
            self._refuse_interpreter()

        def timed_call(index: int) -> samples.Timing:
            call = examiner.call(layout, self._limits.call_s, may_retype=False)
            if index % measuring.CALLS_BETWEEN_READINGS == 0:
                self._noise.sample()
            conditions["outputCopied"] = conditions.get("outputCopied", False) or call.reply.copied
            return call.timing

        timings = measurement.time(self._timer, timed_call)
        self._noise.sample()
        examiner.conclude(layout, self._limits.call_s)
        return samples.summarise(measurement.empty, *timings, exclusive=self._device.exclusive)

    def _seal(self, replayer: Channel, measurements: dict[int, Measurement]) -> None:
        self._link.progress("capturing its device work")
        peers = self._link, self._channel, replayer
        sealing = Sealing(self._assignment, self._stage, self._timer, self._noise, *peers)
        try:
            found = sealing.seal(list(measurements.values()))
        except Exception as error:  # noqa: BLE001 (no fault of sealing may change a verdict)
            self._note_noise(error)
            self._unsealed = printable(_described(error)) or "its worker gave no reason"
            return
        for number, sealed in zip(measurements, found, strict=True):
            self._verdicts[number] = self._verdicts[number].with_sealed(sealed)

    def _refuse_interpreter(self) -> None:
        if self._channel.interpreted:
            detail = "correct under Triton's interpreter, whose times mean nothing: use a GPU"
            raise Failure("incomplete_evidence", detail)

    def _settle(
        self, number: int, status: RunStatus, detail: str, times: Samples | None = None
    ) -> None:
        correctness = None
        if checker := self._examiner and self._examiner.checker:
            correctness = checker.correctness(self._assignment.problem.comparator(number))
            self._conditions["worstError"] = _worse(
                self._conditions.get("worstError", {}), checker.margins()
            )
        self._verdicts[number] = CaseVerdict(status, detail, correctness, times)


def _worse(earlier: Margins, latest: Margins) -> Margins:
    worst = earlier | latest
    for name in "ofTolerance", "ofRoundingBound":
        if name in earlier:
            worst[name] = max(earlier[name], worst[name])
    return worst


def _described(error: Exception) -> str:
    if isinstance(error, Failure):
        return error.detail
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return "the judge ran out of memory"
    name = "" if isinstance(error, LedgerError) else f"{type(error).__name__}: "
    return printable(f"the judge failed: {name}{error}")
