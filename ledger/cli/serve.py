"""`kledger serve`."""

import logging
import socket

import click

from ledger import collector
from ledger.cli import operate, shell
from ledger.core.errors import CouldNotCheck
from ledger.service import reruns


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, envvar="KLEDGER_HOST")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--closed", is_flag=True, envvar="KLEDGER_CLOSED", help="Reading needs a token too.")
@click.option(
    "--open-notes",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    envvar="KLEDGER_OPEN_NOTES",
    help="Let each address file N self-signed notes an hour with no token.",
)
@click.option(
    "--lease-seconds", type=click.FloatRange(1), default=reruns.LEASE_SECONDS, show_default=True
)
@click.option("--quiet", is_flag=True, help="Log failures only, not every request.")
def serve(
    host: str, port: int, closed: bool, open_notes: int, lease_seconds: float, quiet: bool
) -> None:
    """Serve the API and the pages over HTTP."""
    import uvicorn

    from ledger.audit import gather
    from ledger.web.app import create_app
    from ledger.web.monitoring import JsonLines, log
    from ledger.web.site import Site

    instance = operate.instance()
    app = create_app(Site(instance, closed, open_notes, lease_seconds))
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    with listen(host, port) as listener, gather.background(instance):
        url = address(host, listener)
        shell.emit({"url": url}, [f"Serving {shell.location()} at {url}"])
        config = uvicorn.Config(app, log_config=None, access_log=False, server_header=False)
        collector.for_serving()
        uvicorn.Server(config).run([listener])


def address(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise CouldNotCheck(f"cannot listen on {host}:{port}: {error.strerror}") from error
