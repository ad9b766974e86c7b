"""The judge's commands and the replies of a worker or a replayer. They travel as JSON."""

import base64
import json
import os
import socket
import struct
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict, get_args

_LENGTH = struct.Struct("<I")

# How the function takes its arguments: `f((*inputs, *outputs))`, `f(*inputs, *outputs)`, or
# `f(*inputs)`. The first and the last return their results.
Convention = Literal["tuple", "destination", "return"]


class Defaults(TypedDict):
    """Torch's default dtype, and whether it records gradients."""

    dtype: str
    gradients: bool


class Described(NamedTuple):
    """A tensor without gaps. `order` lists its dimensions from the outermost in memory."""

    dtype: str
    shape: list[int]
    order: list[int]


class Placement(TypedDict):
    """An output buffer in the arena. `offset` is in bytes."""

    type: Described
    offset: int


@dataclass(frozen=True)
class Start:
    """Create the device's context. If the job seals, `part` names the `Recorder` or `Player`."""

    part: str | None = None


@dataclass(frozen=True)
class Map:
    """Map the signal page and the arena, whose descriptors come with this command."""

    size: int
    heap_start: int


@dataclass(frozen=True)
class Load:
    """Build or import the submission. Its files, wheels and builder's cache are in base64."""

    files: dict[str, str]
    entry: str
    convention: Convention
    compile_options: Sequence[Sequence[str]] | None = None  # For C++, for CUDA, and for the linker.
    wheels: dict[str, str] = field(default_factory=dict)
    build_cache: str = ""


@dataclass(frozen=True)
class Surround:
    """Let the kernel import these files, which are in base64, and set torch's switches."""

    files: dict[str, str]
    switches: dict[str, bool]
    # As the problem's import left them. A builder runs no problem, and has none.
    defaults: Defaults | None = None


@dataclass(frozen=True)
class UseCase:
    """Give the calls that follow these inputs, and expect results of these types."""

    skeleton: str  # Of the inputs, in base64. See `nests`.
    storages: list[tuple[int, int]]  # The offset and size of each, in bytes.
    outputs: list[Placement]
    results: list[Described]
    keys: list[str]  # Of the dicts among the results, in order.
    destinations: bool  # Whether the kernel gets the output buffers, or only `f(inputs)`.
    defaults: Defaults  # As this case's generator and reference left them.
    recompile: bool


@dataclass(frozen=True)
class Call:
    """Call the kernel once. The signals of the call carry its number."""

    number: int
    skeleton: str | None = None  # If this call's plain values are not the case's first.
    copy_inputs: bool = False  # Into new tensors, where they would otherwise lie as in every call.


@dataclass(frozen=True)
class Capture:
    """Write a plan of one call to the file whose descriptor comes with this command."""


@dataclass(frozen=True)
class Replay:
    """For the replayer: run the plan in the file that comes with this for the calls that follow."""

    output_sizes: list[int]


Command = Start | Map | Surround | Load | UseCase | Call | Capture | Replay
_COMMANDS = {command.__name__: command for command in get_args(Command)}


KEEPS_AN_INPUT = "it keeps an earlier call's input, which the judge overwrites"


class Reply(NamedTuple):
    """The command was carried out."""

    shared_heap: bool = False  # To `Start`: torch will allocate from the arena.
    copied: bool = False  # To `Call`: a result had to be copied into the arena.
    interpreted: bool = False  # To `Call`: Triton's interpreter has run.
    keeps_an_input: bool = False  # To a `Call` on copies: it holds an input that was not copied.
    undelivered: bool = False  # To `Call`: a result has another shape or dtype than was expected.
    results: Sequence[Described] = ()  # To `Call`: their types, if not the expected ones.
    outline: str = ""  # To `Call`: what held the results. See `outlines`.
    switched: Sequence[str] = ()  # To `Call`: torch's switches that the kernel has changed.
    host_is_safe: bool = False  # To `Start`, from a replayer: see `Player`.
    reading: Sequence[int] = ()  # To `Call`, from a replayer: its `Reading`.


class Failed(NamedTuple):
    """The command ended the job with this run status."""

    status: str
    detail: str
    interpreted: bool = False


def encoded(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def written_to(fd: int) -> bytes:
    """The bytes that the other side has written to a shared file, which has a fixed size."""
    return os.pread(fd, min(os.lseek(fd, 0, os.SEEK_CUR), os.fstat(fd).st_size), 0)


def send_command(worker: socket.socket, command: Command, fds: Sequence[int] = ()) -> None:
    _send(worker, [type(command).__name__, vars(command)], fds)


def receive_command(judge: socket.socket) -> tuple[Command, list[int]]:
    header, fds, _, _ = socket.recv_fds(judge, _LENGTH.size, 2)
    (length,) = _LENGTH.unpack(header + _read(judge, _LENGTH.size - len(header), None))
    name, fields = json.loads(_read(judge, length, None))
    return _COMMANDS[name](**fields), fds


def send_reply(judge: socket.socket, reply: Reply | Failed) -> None:
    _send(judge, reply._asdict(), ())


def receive_reply(worker: socket.socket, max_bytes: int, seconds: float) -> Reply | Failed:
    """Read hostile bytes, and accept no descriptors with them.

    Raises EOFError, TimeoutError, or ValueError if the message is malformed.
    """
    deadline = time.monotonic() + seconds
    (length,) = _LENGTH.unpack(_read(worker, _LENGTH.size, deadline))
    if length > max_bytes:
        raise ValueError(f"a message of {length} bytes")
    try:
        message = json.loads(_read(worker, length, deadline))
    except RecursionError as error:
        raise ValueError("a message nested too deeply") from error
    if not isinstance(message, dict):
        raise ValueError("a message that is not an object")
    if "status" in message:
        interpreted = message.get("interpreted") is True
        return Failed(str(message["status"]), str(message.get("detail")), interpreted)
    results, switched, reading = (message.pop(x, []) for x in ("results", "switched", "reading"))
    if not isinstance(switched, list):
        raise ValueError("switches that are not a list")
    if not (isinstance(reading, list) and all(type(ns) is int for ns in reading)):
        raise ValueError("a reading that is not a list of times")
    outline = str(message.pop("outline", ""))
    flags = {name: message[name] is True for name in Reply._fields if name in message}
    names = list(map(str, switched))
    types = _described(results)
    return Reply(**flags, results=types, outline=outline, switched=names, reading=reading)


def _described(results: object) -> list[Described]:
    if not isinstance(results, list):
        raise ValueError("results that are not a list")
    for result in results:
        match result:
            case [str(), list(shape), list(order)] if all(
                type(side) is int and 0 <= side < 2**48 for side in shape + order
            ) and sorted(order) == list(range(len(shape))):
                continue
        raise ValueError("a result that is not a tensor")
    return [Described(*result) for result in results]


def _send(peer: socket.socket, message: Any, fds: Sequence[int]) -> None:
    body = json.dumps(message).encode()
    socket.send_fds(peer, [_LENGTH.pack(len(body))], fds)
    peer.sendall(body)


def _read(peer: socket.socket, count: int, deadline: float | None) -> bytes:
    data = bytearray()
    while len(data) < count:
        if deadline is not None:  # One deadline for the whole message, or it could be dripped.
            peer.settimeout(max(deadline - time.monotonic(), 1e-6))
        if not (part := peer.recv(count - len(data))):
            raise EOFError
        data += part
    return bytes(data)
