"""Finding records, showing them, and setting runs side by side."""

import click

from ledger.backend import MAX_PAGE
from ledger.cli import display, shell
from ledger.core.canonical import MAX_SAFE_INTEGER, Json, short
from ledger.records.manifest import IMPLEMENTATION, RUN
from ledger.records.quantities import spell_figure
from ledger.service.words import KINDS


@click.command()
@click.argument("ref")
def show(ref: str) -> None:
    """Show a record, its level and the reasons. REF is a digest, a prefix, a slug or an id."""
    view = shell.connect().show(ref)
    shell.emit(view, display.record(view))


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="QUERY")
@click.option("--limit", type=click.IntRange(1, MAX_PAGE), default=25, show_default=True)
@click.option("--cursor", type=click.IntRange(0, MAX_SAFE_INTEGER), help="Go on from a page's end.")
def search(words: tuple[str, ...], limit: int, cursor: int | None) -> None:
    """Find records by words, a digest, or filters.

    The filters are kind:, op:, gpu:, dtype:, level:, licence:, source: and author:.
    """
    page = shell.connect().search(" ".join(words), cursor=cursor, limit=limit)
    heads = ("digest", "kind", "level", "figure", "hardware", "title")
    rows = [_found(result) for result in page["results"]]
    lines = list(shell.table([heads, *rows])) if rows else ["Nothing matches."]
    shell.emit(page, lines + [f"For more, add: --cursor {page['next']}"] * bool(page["next"]))


@click.command()
@click.argument("refs", nargs=-1, required=True, metavar="REF REF...")
def compare(refs: tuple[str, ...]) -> None:
    """Set runs side by side, or name the first difference that makes them incomparable."""
    view = shell.connect().compare(*refs)
    heads = ("", "run", "figure", "ratio", "level", "rank", "hardware", "title")
    rows = [(number, *_compared(run)) for number, run in enumerate(view["runs"], 1)]
    shell.emit(view, [*shell.table([heads, *rows]), "", view["summary"]])


def _found(result: Json) -> tuple[object, ...]:
    has_level = result["kind"] in (RUN, IMPLEMENTATION)
    standing = result["level"] if result["lifecycle"] == "active" else result["lifecycle"]
    return (
        short(result["digest"]),
        KINDS.get(result["kind"], result["kind"]),
        "disputed" if result.get("disputed") else standing if has_level else None,
        spell_figure(result["primary"]) if result.get("primary") else None,
        result.get("hardware"),
        result["title"],
    )


def _compared(run: Json) -> tuple[object, ...]:
    ratio = None if run["ratio"] is None else f"{run['ratio']:.3f}×"
    figure, title = spell_figure(run["primary"]), run["implementationTitle"] or run["title"]
    return (
        short(run["digest"]),
        figure,
        ratio,
        run["level"],
        display.rank(run),
        run["hardware"],
        title,
    )
