"""The daemon, and its key."""

import signal
from contextlib import closing
from pathlib import Path

import click

from attestor import hardware
from attestor.cli.options import sandbox_option
from attestor.contract import DeviceKind
from attestor.daemon import Daemon, Link
from attestor.harness import Harness
from attestor.outbox import Outbox
from ledger import keyfiles, offline
from ledger.backend import is_url
from ledger.cli import options, shell
from ledger.core.errors import Invalid
from ledger.core.keys import PrivateKey


@click.command()
@click.option("--once", is_flag=True, help="Work until the queue is empty, then stop.")
@click.option("--key", "key_file", type=shell.FILE, help="[default: the one enrolled by `init`]")
@click.option("--trust", type=shell.FILE, help="The ledger's trust file. Needed with a URL.")
@options.device
@sandbox_option
def run(
    once: bool,
    key_file: Path | None,
    trust: Path | None,
    kind: DeviceKind | None,
    allow_unsandboxed: bool,
) -> None:
    """Take jobs from the ledger, rerun them and sign the results."""
    where = shell.location()
    if is_url(where) and not (key_file and trust):
        raise click.UsageError("with a URL, give --key and --trust")
    key_file = key_file or keyfiles.in_ledger(Path(where), "attestor")
    if not key_file.exists():
        raise Invalid(f"there is no key {key_file}: see --key, and `kledger init --with-attestor`")
    key, device = keyfiles.load(key_file), hardware.detect(kind)
    link, outbox = connect(where, key, trust), key_file.with_suffix(".outbox")
    hide = [key_file, outbox, *([] if is_url(where) else [Path(where)])]
    harness = Harness(device, allow_unsandboxed=allow_unsandboxed, keep_warm=not once, hide=hide)
    with closing(link.ledger), harness:
        daemon = Daemon(link, key, device, harness, Outbox(outbox), shell.tell)
        stop_on_sigterm(daemon)
        shell.tell(f"Attesting on {device.hardware['product']} as {key.public}.")
        daemon.serve(once=once)
    failed = once and daemon.tally["dropped"]
    summary = "{signed} signed, {dropped} dropped".format_map(daemon.tally)
    shell.emit(daemon.tally, [summary], shell.COULD_NOT_CHECK if failed else shell.DONE)


@click.command()
@click.argument("path", metavar="FILE", type=shell.FILE)
@options.device
def keygen(path: Path, kind: DeviceKind | None) -> None:
    """Make this machine's key, and print what the ledger's operator needs to grant it."""
    product = hardware.detect(kind).hardware["product"]
    public = str(keyfiles.create(path).public)
    shell.emit(
        {"key": public, "hardware": product}, [f"Key:      {public}", f"Hardware: {product}"]
    )


def connect(where: str, key: PrivateKey, trust: Path | None) -> Link:
    if trust and is_url(where):
        from ledger.client import Remote, RemoteAttestor

        believed = offline.read_trust(trust)
        desk = RemoteAttestor(where, believed.origin, key)
        return Link(Remote(desk.session), desk, believed)
    from ledger.service.embedded import Embedded, EmbeddedAttestor
    from ledger.service.instance import Instance

    instance = Instance.open(Path(where))
    believed = offline.read_trust(trust) if trust else instance.trust
    return Link(Embedded(instance), EmbeddedAttestor(instance, key.public), believed)


def stop_on_sigterm(daemon: Daemon) -> None:
    """The first signal lets the job in hand finish. The second ends it."""

    def stop(*_: object) -> None:
        if daemon.stopping:
            raise SystemExit(shell.COULD_NOT_CHECK)
        daemon.stopping = True

    signal.signal(signal.SIGTERM, stop)
