"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path

import click

from ledger.cli import shell

_Decorator = Callable[[Callable[..., None]], Callable[..., None]]

author = click.option("--author", help="A name to show with it, which nobody checks.")
case = click.option("--case", type=int, help="A benchmark case's index. [default: the ranked one]")
device = click.option(
    "--device", "kind", type=click.Choice(["cpu", "cuda"]), help="[default: the best present]"
)
key = click.option(
    "--key", type=shell.FILE, envvar="KLEDGER_KEY", help="[default: your own, made once]"
)
output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path),
    callback=lambda context, option, path: None if path == Path("-") else path,
    help="[default: standard output]",
)


def together(*decorators: _Decorator) -> _Decorator:
    """Several options as one, in the order that `--help` lists them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate
