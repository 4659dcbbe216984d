"""The gateway's view of its workers: what each has been sent, and what to do when one dies."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from lemmalog.errors import Error, LimitError, UnavailableError
from lemmalog.protocol import codec, messages
from lemmalog.workers.launcher import Worker

MAX_QUEUED_BYTES = 256 << 20
_REQUEST_BYTES = 2048  # about what the gateway and the worker hold for any request
_STRIKES = 5
_BAN_SECONDS = 600


class Pending(NamedTuple):
    """A request that a worker has yet to answer. `answer` takes the frames of the reply."""

    header: codec.Header
    body: bytes
    answer: Callable[[bytes, bytes], object]
    sent: float


@dataclass(eq=False)
class Seat:
    """The place of one worker. After the worker dies, it is empty until a space needs it, or Ray has another."""

    worker: Worker | None = None
    restarts: int = 0
    pending: dict[bytes, Pending] = field(default_factory=dict)
    queued_bytes: int = 0
    heard: float = 0.0
    """When the worker last replied, or last had nothing to reply to."""

    def add(self, serial: bytes, request: Pending) -> None:
        """Writers are pushed back by a refusal, not by leaving the socket unread, which would stop other spaces too."""
        if self.queued_bytes > MAX_QUEUED_BYTES:
            raise UnavailableError("the worker of this space has too many requests waiting", "wait, and send it again")
        if not self.pending:
            self.heard = request.sent
        self.pending[serial] = request
        self.queued_bytes += len(request.body) + _REQUEST_BYTES

    def pop(self, serial: bytes) -> Pending:
        request = self.pending.pop(serial)
        self.queued_bytes -= len(request.body) + _REQUEST_BYTES
        self.heard = time.monotonic()
        return request

    def oldest(self) -> bytes:
        """The serial of the request that it is probably at work on, or nothing."""
        return next((serial for serial, request in self.pending.items() if request.header.operation != "poll"), b"")

    def is_stuck(self) -> bool:
        """Whether one request has kept it for over a second."""
        request = self.pending.get(self.oldest())
        return request is not None and time.monotonic() - max(self.heard, request.sent) > 1


class Suspects:
    """Clients send a request again when its worker dies. One that is under way at five deaths is banned for a while.

    So is a space after five deaths in its recovery with no reply between, or in its upkeep with no write between.
    """

    def __init__(self) -> None:
        self._strikes: dict[tuple[str, bytes | str], tuple[int, float]] = {}

    def note_death(self, seat: Seat, serial: bytes, phase: str, space: str) -> None:
        """The last three are what the worker's marker said."""
        self._forget_old()
        if phase == "commit":
            culprits = [each for each in seat.pending.values() if each.header.space == space and _is_write(each)]
        else:
            culprits = [seat.pending[serial]] if serial in seat.pending else []
        keys: set[tuple[str, bytes | str]] = {(each.header.space, _digest(each.header, each.body)) for each in culprits}
        for key in {(space, phase)} if phase in ("recovery", "upkeep") else keys:
            self._strike(key)

    def strike(self, request: Pending) -> None:
        """It was under way when another shard of its space ended."""
        self._strike((request.header.space, _digest(request.header, request.body)))

    def acquit(self, request: Pending, succeeded: bool) -> None:
        """The request was answered."""
        if self._strikes:
            space = request.header.space
            self._strikes.pop((space, _digest(request.header, request.body)), None)
            self._strikes.pop((space, "recovery"), None)
            if succeeded and _is_write(request):
                self._strikes.pop((space, "upkeep"), None)

    def check(self, header: codec.Header, body: bytes) -> None:
        if not self._strikes:
            return
        self._forget_old()
        fix = (
            f"see the daemon's log, lower --max-memory if the machine ran out, and try again in {_BAN_SECONDS} seconds"
        )
        for key in ("recovery", "upkeep", _digest(header, body)):
            if self._strikes.get((header.space, key), (0, 0))[0] >= _STRIKES:
                what = f"the {key} of this space" if isinstance(key, str) else "this request"
                raise LimitError(f"a worker died {_STRIKES} times over {what}", fix)

    def _strike(self, key: tuple[str, bytes | str]) -> None:
        self._strikes[key] = self._strikes.get(key, (0, 0))[0] + 1, time.monotonic()

    def _forget_old(self) -> None:
        recent = time.monotonic() - _BAN_SECONDS
        self._strikes = {key: strikes for key, strikes in self._strikes.items() if strikes[1] > recent}


def _is_write(request: Pending) -> bool:
    return request.header.operation in messages.WRITES or request.header.operation == "bundle"


def _digest(header: codec.Header, body: bytes) -> bytes:
    """What stays the same when a request is sent again: its content or, if that is in an upload, its ticket."""
    with suppress(Error):
        arguments = codec.unpack(body) if len(body) < 1 << 20 else None
        if isinstance(arguments, dict) and isinstance(ticket := arguments.pop("ticket", None), tuple):
            body = codec.pack(ticket[:2] if arguments.get("upload") else arguments)
    return hashlib.sha256(header.operation.encode() + body).digest()
