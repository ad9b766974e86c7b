"""An audit skips what nothing touches, and uses spare cores. Neither may change its result."""

import functools
import operator
import os
import shutil

import pytest

from ledger.audit import crew, replica, report
from ledger.audit.source import open_source
from ledger.core.canonical import sha256
from ledger.core.tilepaths import Span
from ledger.policy.levels import Assessor
from ledger.records import manifest
from ledger.records.batch import Batch, Record
from ledger.records.entry import Stamp
from ledger.records.kernel import Kernel
from ledger.service import claims
from tests.support import examples

ABSENT = sha256(b"absent")


def listed(lab, label, revision=None, **changes):
    """A run, and a revision of its own whose source is not held."""
    revision = revision or examples.revision(label.encode(), label)
    run = examples.run(name=label, implementationDigest=revision.digest, **changes)
    shared = examples.PROTOCOL, examples.environment()
    lab.add(revision, *shared, run, allow_missing=True)
    return revision.digest, run.digest


@pytest.fixture
def plain(lab):
    """Fills the ledger with records touched in one way each, and gives those that are not."""
    lab.backend.correct("retract", listed(lab, "owners-run")[1], "test", None)
    lab.backend.correct("retract", listed(lab, "owners-revision")[0], "test", None)
    lab.correct("retract", listed(lab, "roots-run")[1])
    lab.correct("retract", listed(lab, "roots-revision")[0])

    samples = {"rawSamples": {"uri": "samples.json", "digest": sha256(b"[1]")}}
    listed(lab, "sampled", evidence=samples)
    lab.add(blobs=[b"[1]", b"sampled"])

    attestor = lab.attestor()
    attestor.rerun(lab.claim(), status="incorrect_numerical")
    listed(lab, "copy", examples.revision(projectRevision={"version": "copy"}))

    renamed = Kernel({"other.py": examples.CODE}, "other.py::custom_kernel").document
    listed(lab, "tree", examples.revision(None, projectRevision={"treeDigest": renamed.digest}))
    lab.add(blobs=[renamed.body])

    bare = examples.revision(None, "attached")
    lab.backend.publish(Batch([Record(bare, source="elsewhere")]))
    listed(lab, "attached", bare)
    lab.backend.publish(Batch(kernels={bare.digest: renamed}))

    spec = examples.CASES[0].spec | {"operationSpecDigest": ABSENT}
    lab.add(orphan := manifest.build(manifest.CASE, "orphan", spec), allow_missing=True)
    lab.add(revision := examples.revision(b"whole"))
    run = examples.run(implementationDigest=revision.digest, workloadDigest=orphan.digest)
    lab.backend.publish(Batch([Record(run, source="elsewhere")]))
    listed(lab, "homeless", environmentDigest=ABSENT)
    return listed(lab, "plain")


def audit(lab, **options):
    with open_source(str(lab.path)) as source:
        return report.audit(source, lab.instance.trust, **options)


def test_the_policy_agrees_about_every_record_that_is_skipped(lab, plain):
    def compare(tx):
        found, assessor = claims.sort(tx, Span(0, tx.log.size())), Assessor(tx.facts)
        said = claims.of_tile(assessor, found)
        assert said == {digest: claims.claim(assessor.assess(digest)) for digest in said}
        return {*found.untouched_revisions, *found.untouched_runs}

    with lab.instance.read() as tx:
        assert compare(tx) >= set(plain)
    with (
        open_source(str(lab.path)) as source,
        replica.caught_up(source, lab.instance.trust, lambda _: None) as copy,
    ):
        assert compare(copy.tx) == set(plain)
    assert audit(lab)["incomplete"] == 2


def test_a_run_is_incomplete_through_a_record_from_an_earlier_audit(lab):
    spec = examples.CASES[0].spec | {"operationSpecDigest": ABSENT}
    lab.add(orphan := manifest.build(manifest.CASE, "orphan", spec), allow_missing=True)
    lab.add(examples.revision(), examples.PROTOCOL, examples.environment())
    assert audit(lab)["incomplete"] == 0
    lab.backend.publish(Batch([Record(examples.run(workloadDigest=orphan.digest), source="other")]))
    assert audit(lab)["incomplete"] == 1


def test_helpers_give_the_same_report_and_hide_no_lie(lab, plain, monkeypatch):
    alone = audit(lab)
    monkeypatch.setattr(crew, "WORTHWHILE_ENTRIES", 0)
    assert alone["ok"]
    assert audit(lab, full=True) == alone

    record = Record(examples.PROJECT)
    forged = Stamp("liar", "2026-01-01T00:00:00Z").record(record) | {"digest": ABSENT}
    (logged,) = lab.force(entries=[(forged, record.manifest.body)])
    problem = f"entry {logged.index}: the entry does not describe its content"
    assert audit(lab)["problems"] == [problem]


def test_a_helper_that_dies_leaves_its_work_to_the_caller():
    dies = functools.partial(os._exit, 1)
    jobs = [int, dies, int]
    done = list(crew.helped(operator.call, jobs, crew.WORTHWHILE_ENTRIES))
    assert [job for job, _ in done] == jobs
    assert done[1] == (dies, None)


def test_a_helper_imports_nothing_from_the_folder_under_audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    (tmp_path / "selectors.py").write_text("open('imported', 'w')")
    assert list(crew.helped(abs, [-1], crew.WORTHWHILE_ENTRIES)) == [(-1, 1)]
    assert not (tmp_path / "imported").exists()


def test_withholding_a_later_file_does_not_hide_a_lie(lab, export):
    record = Record(examples.PROJECT)
    forged = Stamp("liar", "2026-01-01T00:00:00Z").record(record) | {"digest": ABSENT}
    lab.force(entries=[(forged, record.manifest.body)])
    lab.add(*(manifest.build(manifest.PROJECT, f"p{n}", {"name": f"{n}"}) for n in range(256)))
    shutil.rmtree(export() / "log/bodies/001.p")
    with open_source(str(lab.folder / "site")) as source:
        (problem,) = report.audit(source, lab.instance.trust)["problems"]
    assert "does not describe its content" in problem
