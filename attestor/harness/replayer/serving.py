"""Carries out the judge's commands. It knows no seed and no reference, so a plan can learn none."""

import os
import pkgutil
import socket
import traceback
from collections.abc import Sequence
from contextlib import suppress

from attestor.devices import plan
from attestor.devices.replay import Player
from attestor.devices.signals import Page
from attestor.failure import Failure
from attestor.harness.worker import messages
from attestor.harness.worker.messages import Command, Failed, Reply


class _Replayer:
    def __init__(self) -> None:
        self._outputs: Sequence[int] = ()

    def obey(self, command: Command, fds: list[int]) -> Reply:
        match command:
            case messages.Start(str(player_class)):
                self._player: Player = pkgutil.resolve_name(player_class)()
                return Reply(host_is_safe=self._player.host_is_safe)
            case messages.Map(size):
                self._page, self._size = Page(fds[0]), size
                self._player.map(self._page, fds[1], size)
            case messages.Replay(output_sizes):
                read = plan.read(messages.written_to(fds[0]), self._size, output_sizes)
                os.close(fds[0])
                self._player.load(read)
                self._outputs = read.outputs
            case messages.Call(number):
                for index, offset in enumerate(self._outputs):
                    self._page.offsets[index] = offset
                return Reply(reading=self._player.play(number))
        return Reply()


def serve(judge: socket.socket) -> None:
    """Answer commands until the judge hangs up."""
    replayer = _Replayer()
    with suppress(EOFError, ConnectionError):
        while True:
            command, fds = messages.receive_command(judge)
            try:
                messages.send_reply(judge, replayer.obey(command, fds))
            except Exception as error:  # noqa: BLE001 (no fault here is held against the kernel)
                traceback.print_exc()
                why = error.detail if isinstance(error, Failure) else f"the replay failed: {error}"
                messages.send_reply(judge, Failed("incomplete_evidence", why))
