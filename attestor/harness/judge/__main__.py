"""python -m attestor.harness.judge SOCKET_FD CLASS...

The fork server: it loads torch and a device's classes once, then forks each job's judge and its
replayer into new sandboxes. It never sees a problem or a seed itself. So no job inherits another's
code or memory, and no context on the device outlives its job.
"""

import gc
import json
import os
import pkgutil
import signal
import socket
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

from attestor import problems
from attestor.harness.judge import job
from attestor.harness.judge.link import Link
from attestor.harness.replayer import serving
from attestor.harness.sandbox import forking
from attestor.harness.sandbox.cores import share_cores
from attestor.harness.sandbox.settings import Settings

MAX_SETTINGS_BYTES = 1 << 20


def main() -> None:
    fd, *classes = sys.argv[1:]
    supervisor = socket.socket(fileno=int(fd))
    for name in classes:
        pkgutil.resolve_name(name)
    for path in Path(problems.__path__[0]).glob("*/cases.py"):
        import_module(f"{problems.__name__}.{path.parent.name}.cases")
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while (request := socket.recv_fds(supervisor, MAX_SETTINGS_BYTES, 3))[1]:
        forking.fork(partial(_start, supervisor, *json.loads(request[0]), *request[1]))
        for each in request[1]:
            os.close(each)


def _start(supervisor: socket.socket, role: str, settings: Settings, *fds: int) -> None:
    channel_fd, lifeline_fd, output_fd = fds
    supervisor.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for stream in sys.stdout, sys.stderr:
        os.dup2(output_fd, stream.fileno())
    os.close(output_fd)
    settings["channel_fd"], settings["lifeline_fd"] = channel_fd, lifeline_fd
    cores = share_cores(os.sched_getaffinity(0)).judge
    program = partial(_judge, cores) if role == "judge" else serving.serve
    monitor = forking.start(settings, lambda: program(socket.socket(fileno=channel_fd)))
    os.close(channel_fd)
    os.waitpid(monitor, 0)


def _judge(cores: list[int], supervisor: socket.socket) -> None:
    os.sched_setaffinity(0, cores)
    link = Link(supervisor)
    link.report(job.judge(*link.receive(), link))


if __name__ == "__main__":
    main()
