"""A changed timer is another protocol, and other changes to the harness are not."""

import pytest

from attestor.daemon import identity, protocols
from ledger.core.canonical import digest_of
from ledger.records import manifest
from tests.attestor.support import PROJECT


@pytest.mark.parametrize(
    ("edited", "decides_a_time"),
    [
        ("harness/judge/timer.py", True),
        ("harness/judge/samples.py", True),
        ("harness/worker/runner.py", True),
        ("harness/worker/results.py", True),
        ("devices/cuda/stage.py", True),
        ("devices/cuda/gate.py", True),
        ("devices/cuda/player.py", True),
        ("devices/cpu/heap.c", True),
        ("harness/sandbox/jail.py", False),
        ("harness/worker/loader.py", False),
        ("daemon/loop.py", False),
        ("problems/library.py", False),
    ],
)
def test_only_the_code_that_decides_a_time_changes_the_protocol(tmp_path, edited, decides_a_time):
    for path, data in identity.harness_files().items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data)
    signed = protocols.protocol("cold")["spec"]["harness"]["version"]
    assert protocols.timer_version(tmp_path) == signed
    with (tmp_path / "attestor" / edited).open("r+") as file:
        file.write("changed")
    assert (protocols.timer_version(tmp_path) != signed) == decides_a_time


def test_a_renamed_timing_source_does_not_drop_out_unseen():
    assert all(any(PROJECT.glob(pattern)) for pattern in protocols.TIMING_SOURCES)


def test_the_protocols_that_are_signed_are_the_ones_that_are_admitted():
    signed = [digest_of(protocols.protocol(cache)) for cache in protocols.TIMINGS]
    assert [manifest.parse(protocols.record(each)).digest for each in protocols.TIMINGS] == signed
    assert len(set(signed)) == 3
