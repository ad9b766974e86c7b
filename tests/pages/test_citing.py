import json
import subprocess
from itertools import accumulate

import pytest

from tests.pages.scene import publish
from tests.support import servers
from tests.support.commands import kledger

TITLE = r"sum_v2 50% & 8 µs 部分和 #1 $x^2$ ~a--b \input{x} <i>GPU</i> and, | @x"


def cite(where, ref, *flags):
    done = kledger("cite", ref, "--ledger", where, *flags)
    assert done.code == 0, done.err
    return done.out


def check(lab, text, encoding="utf-8"):
    (path := lab.folder / "paper.bib").write_text(text, encoding=encoding)
    return kledger("cite", "--check", path, "--ledger", lab.path)


@pytest.mark.parametrize(("format", "suffix"), [("bibtex", "bib"), ("csl", "json")])
def test_pandoc_prints_the_title_as_it_was_written(lab, tmp_path, format, suffix):
    digest = publish(lab, b"x = 1\n", TITLE).digest
    path = tmp_path / f"references.{suffix}"
    path.write_text(cite(lab.path, digest, "--format", format), encoding="utf-8")
    command = [servers.program("pandoc"), "--citeproc", f"--bibliography={path}", "-tplain"]
    paper = f"[@kledger-{digest[7:19]}]".encode()
    done = subprocess.run(
        [*command, "--wrap=none", "--fail-if-warnings"],
        input=paper,
        capture_output=True,
        check=True,
    )
    printed = done.stdout.decode().replace("\u2060", "").lower()
    assert printed.count(TITLE.lower()) == 3  # The author twice, and the title.
    assert f"https://{lab.origin}/implementations/{digest}" in printed


@pytest.mark.parametrize("title", ["}}, note = {{forged", "{", "} {\n\u202e"])
def test_a_title_cannot_end_its_bibtex_field(lab, title):
    entry = cite(lab.path, publish(lab, b"x = 1\n", title).digest, "--format", "bibtex")
    for field in entry.splitlines()[1:-1]:
        depths = list(accumulate((c == "{") - (c == "}") for c in field.partition(" = ")[2]))
        assert (min(depths[:-2]), depths[-1], "\u202e" in field) == (1, 0, False), field


def test_a_citation_is_the_same_from_the_command_and_the_api(lab, url, web):
    claim = lab.claim()
    served = web.get(f"/api/v1/citations/{claim[7:19]}").json()
    assert cite(url, claim) == cite(lab.path, claim, "--url", url) == served["text"] + "\n"
    assert json.loads(cite(url, claim, "--format", "csl")) == served["csl"]
    for fact in (f"{url}/runs/{claim}", "NVIDIA H100", "level reported", served["accessed"]):
        assert all(fact in served[format] for format in ("text", "bibtex"))
    with lab.instance.read() as tx:
        assert served["rootHash"] == tx.checkpoint()[0].root.hex()


@pytest.mark.parametrize("format", ["text", "bibtex", "csl"])
def test_intact_then_and_retracted_since(lab, format):
    claim = lab.claim()
    citation = cite(lab.path, claim, "--format", format).replace(" at ", "\r\n   at ")
    lab.attestor().rerun(claim)
    risen = check(lab, citation, "utf-16")
    assert (risen.code, "It is now verified." in risen.out) == (0, True)
    lab.ledger.retract(claim, reason="A typing slip.")
    done = check(lab, citation)
    assert done.code == 1
    for phrase in ("Intact then", "it was reported.", "Retracted since.", "A typing slip."):
        assert phrase in done.out


@pytest.mark.parametrize(
    ("gap", "encoding"),
    [("\xa0", "utf-8"), ("\xa0", "cp1252"), ("\u202f", "utf-16"), ("~", "utf-8")],
)
def test_a_citation_is_found_whatever_joins_its_words(lab, gap, encoding):
    done = check(lab, cite(lab.path, lab.claim()).replace(" ", gap), encoding)
    assert (done.code, "Intact then" in done.out) == (0, True)


def test_a_damaged_citation_does_not_hide_behind_a_sound_one(lab):
    sound, other = (cite(lab.path, lab.claim()) for _ in range(2))
    done = check(lab, sound + other.partition(" (root")[0])
    assert (done.code, "cut short or reworded" in done.err) == (1, True)


def test_a_citation_falls_with_its_level(lab):
    claim, attestor = lab.claim(), lab.attestor()
    attestor.rerun(claim)
    citation = cite(lab.path, claim)
    lab.revoke(attestor, voidFrom=0)
    done = check(lab, citation)
    assert (done.code, "it was verified." in done.out, "now reported" in done.out) == (
        1,
        True,
        True,
    )


def test_an_altered_citation_is_not_intact(lab):
    claim = lab.claim()
    cited = kledger("cite", claim, "--ledger", lab.path, "--json").ok
    lab.attestor().rerun(claim)
    size = f"checkpoint {cited['treeSize']}"
    for old, new in [
        ("level reported", "level verified"),
        (cited["rootHash"], "0" * 64),
        (claim, "sha256:" + "0" * 64),
        (size, "checkpoint 1"),
        (size, "checkpoint 99999"),
    ]:
        done = check(lab, cited["text"] + cited["text"].replace(old, new))
        assert (done.code, done.out.count("Not intact")) == (1, 1), new
    assert check(lab, cited["text"].replace("policy 1", "policy 2")).code == 3
    assert "no citation was found" in check(lab, "Nothing here.").err
