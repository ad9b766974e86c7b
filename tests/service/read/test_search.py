"""Search finds what people type."""

import pytest

from ledger.records import manifest
from ledger.records.quantities import spell_ratio
from tests.support import examples
from tests.support.scene import Page

SCAN = manifest.build(
    manifest.OPERATION,
    "prefixsum-v2",
    examples.OPERATION.spec | {"family": "scan"},
    description="Inclusive prefix sum",
)


def found(lab, query, **options):
    return [line["digest"] for line in lab.ledger.search(query, **options)["results"]]


@pytest.fixture
def run(lab):
    revision = examples.revision(
        operation={"specDigest": SCAN.digest},
        callable={"language": "triton"},
        support={
            "hardwareArchitectures": ["sm_90"],
            "dtypes": ["bf16"],
            "productsTested": ["H200"],
        },
        licensing={"concluded": "Apache-2.0"},
    )
    lab.add(SCAN)
    lab.claim()
    native = {"source": "sol-execbench", "externalId": "21282"}
    return lab.claim(hardware=examples.L4, revision=revision, sourceNative=native)


def test_the_usual_spellings(lab, run):
    for query in (
        *("prefix sum on L4", "Inclusive prefix sum", "fastest cumsum kernel", "op:prefix_sum"),
        *("SOL-ExecBench 21282", "triton", "bfloat16", "dtype:torch.bfloat16", "LICENSE:apache2"),
        *('gpu:"NVIDIA L4"', "gpu: l4", "gpu:24GBL4", f"op:{SCAN.digest}"),
    ):
        assert found(lab, f"{query} kind:run") == [run], query
    assert found(lab, "gpu:h200") == []


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("gpus:l4", "Did you mean `gpu:`"),
        ("level:good", "`level:` takes reported, "),
        ("kind:claim gpu:h100", "`kind:` takes project, "),
    ],
)
def test_an_unknown_filter_is_named_and_finds_nothing_as_in_the_first_release(lab, query, message):
    lab.claim()
    page = lab.ledger.search(query)
    assert page["results"] == []
    assert [message in notice for notice in page["notices"]] == [True]


def test_counts_sorting_and_the_last_page(lab, web):
    slow, fast, wrong = lab.claim(3_000), lab.claim(2_000), lab.claim(1_000, hardware=examples.L4)
    lab.attestor(hardware=examples.L4).rerun(wrong, status="incorrect_numerical")
    query = "double class:self-reported"
    page = lab.ledger.search(query, limit=3)
    assert (page["total"], page["next"], page["facets"]["gpu"]) == (3, None, {"h100": 2, "l4": 1})
    assert found(lab, f"{query} sort:time") == [fast, slow, wrong]
    assert found(lab, f"{query} sort:time", cursor=1, limit=1) == [slow]
    assert found(lab, f"{query} level:disputed") == [wrong]
    assert examples.revision().digest in found(lab, "level:disputed")
    links = Page(web.get("/search?q=double+on+L4")).values("href")
    assert "/search?q=double+on+L4+level%3Adisputed" in links
    assert f"/leaderboards/{examples.OPERATION.digest}?gpu=L4" in links


def test_figures_and_values_read_as_people_write_them(lab):
    assert list(map(spell_ratio, (153_000.4, 1.4, 0.000123))) == ["153,000×", "1.400×", "0.000123×"]
    cased = lab.claim(), lab.claim(workloadDigest=examples.SUITE.digest)
    assert "(size 4096 against not stated)" in lab.ledger.compare(*cased)["summary"]
