"""How a submission's files are built."""

import importlib
from pathlib import Path

import pytest
import torch

from attestor.harness.worker import loader
from tests.attestor.support import HERE


@pytest.mark.parametrize(
    ("path", "suffix"),
    [
        ("rmsnorm/native/main.cpp", ".cpp"),
        ("rmsnorm/native/row.h", ".cpp"),
        ("rmsnorm/native/rows.cu", ".cu"),
        ("kernels/inline.py", ".py"),
    ],
)
def test_a_lone_files_language_is_told_from_its_bytes(path, suffix):
    assert loader.suffix_of((HERE / path).read_bytes()) == suffix


def wraps_a_failed_import():
    try:
        importlib.import_module("no_such_library")
    except ImportError as error:
        raise RuntimeError("please install it") from error


def profiles_itself():
    raise RuntimeError("cuptiSubscribe: CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED")


def asserts_a_device(x):
    assert x.is_cuda


@pytest.mark.parametrize(
    ("kernel", "status"),
    [
        (wraps_a_failed_import, "incomplete_evidence"),
        (profiles_itself, "incomplete_evidence"),
        (lambda: asserts_a_device(torch.ones(1)), "incomplete_evidence"),
        (lambda: torch.cuda.device(torch.device("cpu")), "incomplete_evidence"),
        (lambda: Path("/usr/share/of-a-wheel.json").read_text(), "incomplete_evidence"),
        (
            lambda: torch.frombuffer(bytearray(1), dtype=torch.uint8).resize_(9),
            "incomplete_evidence",
        ),
        (lambda: (Path.home() / "of-its-own.json").read_text(), "runtime_error"),
        (lambda: 1 / 0, "runtime_error"),
    ],
)
def test_what_a_cpu_attestor_lacks_is_not_the_kernels_fault(monkeypatch, kernel, status):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(
        (RuntimeError, AssertionError, ValueError, ArithmeticError, OSError)
    ) as raised:
        kernel()
    assert loader.explain(raised.value, loading=False).status == status
