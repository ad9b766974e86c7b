"""Views as lines of text."""

from collections.abc import Iterator, Sequence

from ledger.cli.shell import table
from ledger.core.canonical import Json, short
from ledger.records.quantities import spell_duration, spell_figure

_NOTES_SHOWN = 10


def record(view: Json) -> Iterator[str]:
    metadata, published = view["manifest"]["metadata"], view["published"]
    yield f"{view['kind']}  {metadata.get('title', metadata['name'])}"
    yield view["digest"]
    yield f"Published {published['at']} by {published['by']}, entry {published['index']}"
    if credit := published["provenance"]:
        yield f"Source: {credit['source'].get('attribution', credit['source']['name'])}"
    for correction in view["corrections"]:
        successor = f" See {correction['replacement']}." if correction["replacement"] else ""
        yield "Correction by {by}: {action}. {reason}".format_map(correction) + successor
    yield from (f"Incomplete: {digest} is not held" for digest in view["missing"])
    yield ""
    yield f"Level: {view['evidence']['level']}"
    yield from (f"  {reason}" for reason in view["evidence"]["reasons"])
    if "reruns" in view:
        yield from _run(view)
    if view.get("runs"):
        yield from _section("Runs", [_run_row(run) for run in view["runs"]])
    for kind in ("notes", "reports"):
        if view[kind]:
            title = f"Community {kind} ({view[f'{kind[:-1]}Count']}), which never change the level"
            yield from _section(title, [_remark_row(r) for r in view[kind][-_NOTES_SHOWN:]])


def job(view: Json) -> Iterator[str]:
    what = f"{view['problem']} case {view['case']} on {view['hardware'] or 'any hardware'}"
    yield f"Job {view['id']} ({what}): {view['outcome'] or view['state']}"
    if result := view["result"]:
        yield f"  Rerun {short(result['run'])} on {result['hardware']}: {finding(result)}"
        yield f"  {'The claim' if view['claim'] else 'That run'} is {view['level']}."


def finding(rerun: Json) -> str:
    if rerun["timeNs"] is None:
        return f"{rerun['status']}: {rerun['detail']}"
    return f"{spell_duration(rerun['timeNs'])}, bound {spell_duration(rerun['boundNs'])}"


def rank(view: Json) -> str:
    if view["rank"] is None:
        return f"unranked ({', '.join(view['unranked']) or 'no figure to compare'})"
    return f"#{view['rank']} of {view['cohortSize']} {view['class'].replace('_', '-')}"


def _run(view: Json) -> Iterator[str]:
    yield ""
    yield f"{spell_figure(view['primary'])} on {view['hardware']}, {view['workloadSummary']}"
    yield f"Status: {view['status']}. Rank: {rank(view)}."
    if signed := view["attestation"]:
        yield f"Signed by an attestor of {signed['operator']}: {finding(signed)}"
    rows = [(short(r["run"]), r["outcome"], r["hardware"], finding(r)) for r in view["reruns"]]
    rows += [("-", "unanswered", "-", f"leased at {a['at']}") for a in view["unanswered"]]
    if rows:
        yield from _section("Reruns", rows)


def _run_row(run: Json) -> tuple[object, ...]:
    figure = spell_figure(run["primary"])
    return (
        short(run["run"]),
        run["level"],
        figure,
        run["hardware"],
        run["workloadSummary"],
        rank(run),
    )


def _remark_row(remark: Json) -> tuple[object, ...]:
    if remark["void"]:
        return short(remark["digest"]), "void", None, "The key that vouched for it was compromised."
    if remark["hidden"]:
        return short(remark["digest"]), "hidden", None, (remark["hiding"] or {}).get("reason")
    who = remark["vouchedFor"] or f"{remark['author'] or 'key'} ({remark['signer'][8:20]})"
    return short(remark["digest"]), remark["type"], who, remark["body"]


def _section(title: str, rows: Sequence[Sequence[object]]) -> Iterator[str]:
    yield ""
    yield f"{title}:"
    yield from (f"  {line}" for line in table(rows))
