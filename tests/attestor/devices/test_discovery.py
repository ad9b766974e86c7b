"""Which device is chosen. NVML's functions are replaced, since tests have no driver to break."""

import pynvml
import pytest

from attestor.devices import discovery
from attestor.devices.cuda import device as cuda
from attestor.harness.supervisor import Harness
from ledger.core.errors import CouldNotCheck

FIRST, SECOND, SLICE = "GPU-8932f937-d72c", "GPU-89b1c5e2-0a4f", "MIG-c7384736-a75d"


def failing(code):
    def call(*_):
        raise pynvml.NVMLError(code)

    return call


@pytest.fixture
def driver(monkeypatch):
    """Two cards, whose handles are their UUIDs. Calling it replaces more of NVML's functions."""

    def replace(**functions):
        for name, function in functions.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", function)

    for name in "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(cuda, "_torch_has_cuda", lambda: True)
    replace(
        Init=lambda: None,
        DeviceGetCount=lambda: 2,
        DeviceGetHandleByIndex=[FIRST, SECOND].__getitem__,
        DeviceGetUUID=str,
        DeviceGetName=lambda handle: "NVIDIA H100 80GB HBM3",
        DeviceGetMigMode=failing(pynvml.NVML_ERROR_NOT_SUPPORTED),
        DeviceGetCudaComputeCapability=lambda handle: (9, 0),
        DeviceGetMemoryInfo=lambda handle: pynvml.c_nvmlMemory_t(total=80 << 30),
    )
    return replace


@pytest.mark.parametrize(
    ("visible", "identity"),
    [("0", FIRST), ("1,0", SECOND), (SECOND, SECOND), ("GPU-89b", SECOND), ("GPU-893, 1", FIRST)],
)
def test_the_card_that_is_named_is_signed_and_is_the_only_one_that_jobs_see(
    driver, monkeypatch, visible, identity
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    found = discovery.detect()
    assert (found.identity, found.selection()) == (identity, {"CUDA_VISIBLE_DEVICES": identity})


@pytest.mark.parametrize("visible", ["1", "MIG-c7"])
def test_a_partitioned_card_gives_its_slice(driver, monkeypatch, visible):
    absent = failing(pynvml.NVML_ERROR_NOT_FOUND)
    driver(
        DeviceGetMigMode=lambda handle: [int(handle == SECOND)] * 2,
        DeviceGetMaxMigDeviceCount=lambda handle: 7,
        DeviceGetMigDeviceHandleByIndex=lambda handle, index: SLICE if index == 2 else absent(),
        DeviceGetDeviceHandleFromMigDeviceHandle=lambda handle: SECOND,
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert discovery.detect().identity == SLICE


@pytest.mark.parametrize(
    ("visible", "cause"),
    [("2", "names no GPU"), ("GPU-0", "names no GPU"), ("h100", "names no"), ("GPU-89", "several")],
)
def test_a_name_that_fits_no_one_card_is_refused(driver, monkeypatch, visible, cause):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(CouldNotCheck, match=f"{cause}.*{FIRST}.*{SECOND}"):
        discovery.detect()


def test_an_index_among_different_models_needs_their_order(driver, monkeypatch):
    driver(DeviceGetName={FIRST: "NVIDIA L4", SECOND: "NVIDIA H100 PCIe"}.__getitem__)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with pytest.raises(CouldNotCheck, match="ambiguous"):
        discovery.detect()
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert discovery.detect().identity == SECOND


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("Init", pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH),
        ("Init", pynvml.NVML_ERROR_DRIVER_NOT_LOADED),
        ("Init", pynvml.NVML_ERROR_NO_PERMISSION),
        ("DeviceGetMemoryInfo", pynvml.NVML_ERROR_GPU_IS_LOST),
    ],
)
def test_an_error_from_nvml_never_selects_the_cpu(driver, call, code):
    driver(**{call: failing(code)})
    with pytest.raises(CouldNotCheck, match="--device cpu"):
        discovery.detect()
    assert discovery.detect("cpu").kind == "cpu"


@pytest.mark.parametrize("visible", ["", "-1"])
def test_hiding_every_card_selects_the_cpu(driver, monkeypatch, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert discovery.detect().kind == "cpu"


def test_a_machine_without_nvml_uses_its_cpu_only_if_it_has_no_card(driver, monkeypatch, tmp_path):
    driver(Init=failing(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    monkeypatch.setattr(cuda, "_CONTROL_FILE", tmp_path / "nvidiactl")
    assert discovery.detect().kind == "cpu"
    (tmp_path / "nvidiactl").touch()
    with pytest.raises(CouldNotCheck, match="--device cpu"):
        discovery.detect()


def test_an_old_driver_is_refused_with_the_least_that_would_do(driver):
    driver(SystemGetCudaDriverVersion=lambda: 12_040, SystemGetDriverVersion=lambda: "550.54")
    with pytest.raises(CouldNotCheck, match=r"550\.54: install 555"), Harness(discovery.detect()):
        pass
