"""Which NVIDIA GPU this is and what state it is in, read through NVML with no CUDA context."""

import importlib.util
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Self

from attestor.devices.device import Absent, CallBudget, Device, Hardware, Sensors, Software
from ledger.core.errors import CouldNotCheck

# The gate needs cuCtxRecordEvent and cuCtxWaitEvent, which came with CUDA 12.5.
LEAST_CUDA, LEAST_DRIVER = 12_050, 555

_CONTROL_FILE = Path("/dev/nvidiactl")
_OR_THE_CPU = "To use the CPU instead, pass `--device cpu`"
_NO_CARDS = ("", "-1", "none", "void", "nodevfiles")

# NVML's bits for why the clock is below its maximum.
_THROTTLE_REASONS = {
    0x04: "power_cap",
    0x08: "hardware_slowdown",
    0x20: "software_thermal",
    0x40: "hardware_thermal",
    0x80: "power_brake",
}


class CudaDevice(Device):
    """A whole card, or one MIG slice of a card. Its identity is its UUID."""

    kind = torch_device = "cuda"
    stage_class = "attestor.devices.cuda.stage:CudaStage"
    gate_class = "attestor.devices.cuda.gate:CudaGate"
    recorder_class = "attestor.devices.cuda.recorder:CudaRecorder"
    player_class = "attestor.devices.cuda.player:CudaPlayer"
    exclusive = True
    budget = CallBudget(least=10, most=200, seconds=1)
    compilers: ClassVar[Mapping[str, str]] = {"nvcc": "CUDA extensions"}

    @classmethod
    def detect(cls) -> Self:
        name = os.environ.get("CUDA_VISIBLE_DEVICES")
        name = name and name.split(",")[0].strip()
        if name is not None and name.lower() in _NO_CARDS:
            raise Absent("no usable NVIDIA GPU: CUDA_VISIBLE_DEVICES names none")
        with _nvml() as nvml:
            handle = _chosen(nvml, name)
            if not _torch_has_cuda():
                raise Absent("there is a GPU, but no CUDA build of torch is installed")
            major, minor = nvml.nvmlDeviceGetCudaComputeCapability(_card(nvml, handle))
            hardware: Hardware = {
                "vendor": "nvidia",
                "product": nvml.nvmlDeviceGetName(handle),  # A slice's ends in "MIG <profile>".
                "architecture": f"sm_{major}{minor}",
                "memoryBytes": nvml.nvmlDeviceGetMemoryInfo(handle).total,
                "count": 1,
            }
            return cls(nvml.nvmlDeviceGetUUID(handle), hardware)

    def selection(self) -> dict[str, str]:
        return {"CUDA_VISIBLE_DEVICES": self.identity}

    def build_target(self) -> dict[str, str]:
        """Each would choose this same target for the card, so the worker need not build again."""
        digits = self.hardware["architecture"].removeprefix("sm_")
        target = f"{digits[:-1]}.{digits[-1]}"
        lists = {"TORCH_CUDA_ARCH_LIST": f"{target}+PTX", "TVM_FFI_CUDA_ARCH_LIST": target}
        return {"CUDA_VISIBLE_DEVICES": "", **lists}

    def files(self) -> list[str]:
        with _nvml() as nvml:
            card = _card(nvml, nvml.nvmlDeviceGetHandleByUUID(self.identity))
            names = [f"nvidia{nvml.nvmlDeviceGetMinorNumber(card)}", "nvidiactl", "nvidia-uvm"]
        if self.identity.startswith("MIG-"):
            names.append("nvidia-caps")
        return [f"/dev/{name}" for name in names]

    def driver_fault(self) -> str | None:
        with _nvml() as nvml:
            if nvml.nvmlSystemGetCudaDriverVersion() >= LEAST_CUDA:
                return None
            found = nvml.nvmlSystemGetDriverVersion()
        return f"NVIDIA's driver is {found}: install {LEAST_DRIVER} (CUDA 12.5) or later"

    def process_count(self) -> int:
        """They are only counted, because their ids mean nothing inside a container."""
        with _nvml() as nvml:
            handle = nvml.nvmlDeviceGetHandleByUUID(self.identity)
            return len(nvml.nvmlDeviceGetComputeRunningProcesses(handle))

    def sensors(self) -> Sensors:
        found: Sensors = {}
        with _nvml() as nvml:
            card = _card(nvml, nvml.nvmlDeviceGetHandleByUUID(self.identity))
            if_supported = suppress(nvml.NVMLError_NotSupported)
            with if_supported:
                found["smClockMhz"] = nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM)
            with if_supported:
                found["memoryClockMhz"] = nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_MEM)
            with if_supported:
                sensor = nvml.NVML_TEMPERATURE_GPU
                found["temperatureC"] = nvml.nvmlDeviceGetTemperature(card, sensor)
            with if_supported:
                found["powerLimitWatts"] = nvml.nvmlDeviceGetEnforcedPowerLimit(card) // 1000
            with if_supported:
                bits = nvml.nvmlDeviceGetCurrentClocksThrottleReasons(card)
                found["throttling"] = [why for bit, why in _THROTTLE_REASONS.items() if bits & bit]
        return found

    def software(self) -> Software:
        found = super().software()
        with _nvml() as nvml:
            found["driver"] = nvml.nvmlSystemGetDriverVersion()
        return found


def _chosen(nvml: Any, name: str | None) -> Any:
    """The device that CUDA_VISIBLE_DEVICES names; for a partitioned card, its first slice."""
    cards = [nvml.nvmlDeviceGetHandleByIndex(i) for i in range(nvml.nvmlDeviceGetCount())]
    if not cards:
        raise Absent("no usable NVIDIA GPU: the driver lists none")
    if name is None:
        handle = cards[0]
    else:
        handle = _by_index(nvml, cards, name) if name.isdecimal() else _by_uuid(nvml, cards, name)
    return next(_slices(nvml, handle), handle)


def _by_index(nvml: Any, cards: list[Any], name: str) -> Any:
    if int(name) >= len(cards):
        raise _unclear(nvml, cards, name, "names no GPU here")
    # NVML counts cards in the order of the bus. By default, CUDA puts the fastest first.
    models = set(map(nvml.nvmlDeviceGetName, cards))
    if len(models) > 1 and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        cause = "is ambiguous among different models, unless CUDA_DEVICE_ORDER is PCI_BUS_ID"
        raise _unclear(nvml, cards, name, cause)
    return cards[int(name)]


def _by_uuid(nvml: Any, cards: list[Any], name: str) -> Any:
    """CUDA takes any start of a UUID that fits one device. NVML takes only the whole."""
    devices = [each for card in cards for each in (card, *_slices(nvml, card))]
    found = [d for d in devices if nvml.nvmlDeviceGetUUID(d).lower().startswith(name.lower())]
    if len(found) != 1:
        raise _unclear(nvml, devices, name, "fits several GPUs" if found else "names no GPU here")
    return found[0]


def _unclear(nvml: Any, devices: list[Any], name: str, cause: str) -> CouldNotCheck:
    known = (f"{nvml.nvmlDeviceGetUUID(d)} ({nvml.nvmlDeviceGetName(d)})" for d in devices)
    return CouldNotCheck(f"CUDA_VISIBLE_DEVICES={name} {cause}. Use one of: {', '.join(known)}")


def _slices(nvml: Any, card: Any) -> Iterator[Any]:
    with suppress(nvml.NVMLError_NotSupported, nvml.NVMLError_InvalidArgument):
        if nvml.nvmlDeviceGetMigMode(card)[0] == nvml.NVML_DEVICE_MIG_ENABLE:
            for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(card)):
                with suppress(nvml.NVMLError_NotFound):
                    yield nvml.nvmlDeviceGetMigDeviceHandleByIndex(card, index)


def _card(nvml: Any, handle: Any) -> Any:
    if nvml.nvmlDeviceGetUUID(handle).startswith("MIG-"):
        return nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle)
    return handle


@contextmanager
def _nvml() -> Iterator[Any]:
    try:
        import pynvml
    except ImportError as error:
        raise _unreachable("cannot look for a GPU: install the `attestor` extra") from error
    try:
        pynvml.nvmlInit()  # It is left open, since a job reads it between timed calls.
        yield pynvml
    except pynvml.NVMLError_LibraryNotFound as error:
        raise _unreachable(f"no usable NVIDIA GPU: {error}") from error
    except pynvml.NVMLError as error:
        raise CouldNotCheck(f"no usable NVIDIA GPU: {error}. {_OR_THE_CPU}") from error


def _unreachable(reason: str) -> CouldNotCheck:
    """NVML is not installed. That is a fault only if the machine has a card."""
    return CouldNotCheck(f"{reason}. {_OR_THE_CPU}") if _CONTROL_FILE.exists() else Absent(reason)


def _torch_has_cuda() -> bool:
    spec = importlib.util.find_spec("torch")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("lib/libc10_cuda.*")))
