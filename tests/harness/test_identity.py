"""The digest that a statement signs is that of the code which gave the verdict."""

import grimp
import pytest

from attestor import hardware, identity
from attestor.daemon import Daemon, Link
from attestor.harness import Harness
from attestor.outbox import Outbox
from ledger import machine
from ledger.core.errors import CouldNotCheck
from ledger.records.admissions import HarnessOffer, ProblemOffer
from ledger.service import root
from ledger.service.embedded import EmbeddedAttestor


def test_it_covers_every_module_between_a_task_and_its_statement():
    graph = grimp.build_graph("attestor", "ledger", cache_dir=None)
    tops = "harness", "judge.__main__", "sandbox.warden", "signing", "worker.__main__"
    modules = {"attestor", "attestor.daemon", *(f"attestor.{top}" for top in tops)}
    modules = modules.union(*(graph.find_upstream_modules(f"attestor.{top}") for top in tops))
    covered = {
        path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for path in identity.harness_files()
    }
    assert modules - covered == set()


@pytest.mark.parametrize("during_a_job", [False, True])
def test_a_daemon_stops_when_its_code_changes(harness, lab, tmp_path, monkeypatch, during_a_job):
    installed = tmp_path / "installed"
    for path, data in identity.harness_files().items():
        (installed / path).parent.mkdir(parents=True, exist_ok=True)
        (installed / path).write_bytes(data)
    monkeypatch.setattr(identity, "_ROOT", installed)
    said = []

    def upgrade(line):
        said.append(line)
        (installed / "attestor/sandbox/warden.py").write_text("# A later release.")

    offered = machine.describe(["prefixsum_v2"])
    problem = ProblemOffer.parse(offered["problems"][0])
    root.admit(lab.instance, [problem], HarnessOffer.parse(offered["harness"]))
    (tmp_path / "kernel.py").write_text("custom_kernel = None\n")
    submitted = lab.ledger.submit(tmp_path / "kernel.py", problem="prefixsum_v2")
    lab.ledger.rerun(submitted["implementation"], case=0)
    device = hardware.detect("cpu")
    key = lab.attestor(hardware=device.hardware).key
    link = Link(lab.backend, EmbeddedAttestor(lab.instance, key.public), lab.instance.trust)
    opened = harness("cpu") if during_a_job else Harness(device)
    daemon = Daemon(link, key, device, opened, Outbox(tmp_path / "outbox"), upgrade)
    if not during_a_job:
        upgrade("before any job")
    with pytest.raises(CouldNotCheck, match="files have changed"):
        daemon.serve(once=True)
    assert daemon.tally == {"signed": 0, "dropped": 0}
    assert said[-1].startswith("job 1") if during_a_job else said == ["before any job"]
