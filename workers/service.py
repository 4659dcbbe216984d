"""A worker without its socket: requests in, replies out.

Writes are only prepared as they come. `flush` makes those of each space durable with one sync, and only then are they
answered. So is a refusal that came after one of them, since it may rest on what that one wrote.

The gateway also sends *notices*, which no client can: `roster`, `ping`, `unload` and `wake`.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from lemmalog.errors import Error, StorageError, UnavailableError, failure
from lemmalog.limits import Limits, check_shards
from lemmalog.logs import log
from lemmalog.protocol import codec, messages
from lemmalog.space.receipts import Ticket
from lemmalog.space.space import Space
from lemmalog.storage.spaces import Spaces
from lemmalog.times import check_clock
from lemmalog.workers.exchange import Exchange
from lemmalog.workers.handles import Answer, Handles, Stream, Upload
from lemmalog.workers.marker import Marker
from lemmalog.workers.network import Door
from lemmalog.workers.operations import Operations
from lemmalog.workers.polls import Polls
from lemmalog.workers.residents import Residents

_LATER = object()  # the result of a poll or a bundle, which answers for itself
_NOTICES = ("roster", "ping", "unload", "wake")
_BYTES_LOADED_PER_SECOND = 20_000_000  # well below what a recovery manages, so that a move is worth its pause


class Service:
    """`send` takes the frames of a reply. Call `flush` when no request waits, and at least every `rest()` seconds."""

    def __init__(
        self,
        folder: Spaces | None,
        limits: Limits,
        marker: Marker,
        send: Callable[[bytes, bytes, bytes], object],
        timer: Callable[[], float] = time.monotonic,
        exchange: Exchange | None = None,
    ) -> None:
        self._marker, self._send, self._timer = marker, send, timer
        self._residents = Residents(folder, limits, partial(marker.space, "recovery"), exchange)
        self._handles = Handles(timer)
        self._operations = Operations(self._handles, limits)
        self._polls = Polls(self._handles, timer)
        self._dirty: dict[str, Space] = {}
        self._serial = b""
        self._next_second = 0.0

    def handle(self, serial: bytes, header_frame: bytes, body: bytes) -> None:
        """Serve a request whose header the gateway has checked."""
        header = codec.decode_header(header_frame)
        self._serial = serial
        self._marker.request(serial)
        self._serve(header.space, header.operation, body, partial(self._reply, serial, header.id))
        self._marker.clear()

    def flush(self) -> None:
        """Commit and answer the writes, and then do whatever else is due."""
        dirty, self._dirty = self._dirty, {}
        for name, space in dirty.items():
            self._marker.space("commit", name)
            self._commit(name, space)
        self._polls.answer_woken()
        for name, space in dirty.items():
            self._marker.space("upkeep", name)
            with _logging_errors():
                space.maintain()
        for upload in self._handles.uploads():
            if upload.chunks and upload.width is not None:
                self._marker.space("upkeep", self._residents.name_of(upload.space))
                upload.encode()
        self._marker.clear()
        now = self._timer()
        if now >= self._next_second:
            self._next_second = now + 1 - time.time() % 1
            self._each_second(now)
        for name in [name for name, space in self._residents.sharded.items() if space.graph.lost]:
            log.warning("shard lost", space=name)
            with self._closing(name):
                self._residents.unload(name)
        if now >= self._polls.deadline:
            self._polls.answer_expired()

    def rest(self) -> float:
        return max(min(self._next_second, self._polls.deadline) - self._timer(), 0)

    def close(self) -> None:
        self.flush()
        for name, resident in list(self._residents.all.items()):
            due = 0  # unless it can tell
            with _logging_errors():
                due = resident.space.clock.next_due()
            with _logging_errors():
                self._residents.note_due(name, due)
            self._residents.unload(name)

    def _serve(self, name: str, operation: str, body: bytes, answer: Answer) -> None:
        try:
            arguments = codec.unpack(body)
            if operation in _NOTICES:
                result = getattr(self, f"_{operation}")(name, **arguments)
            else:
                result = self._dispatch(name, operation, messages.check_arguments(operation, arguments), answer)
        except Error as error:
            log.debug("refused", space=name, operation=operation, error=type(error).__name__)
            result = error.with_traceback(None)
        except Exception as error:
            log.exception("failed", space=name, operation=operation)
            result = failure("worker", error)
        if result is _LATER:
            return
        space = self._residents.get(name)
        if space and space.transactions.prepared:
            space.transactions.waiters.append(partial(_answer_committed, answer, result))
            self._dirty[name] = space
        else:
            answer(result)

    def _serve_bundle(self, name: str, bodies: tuple[bytes, ...], answer: Answer) -> None:
        """Each body is an `apply` of its own. They are answered in order, so the last answer completes the reply."""
        results: list[tuple[bool, object]] = []

        def collect(result: object) -> None:
            results.append((False, codec.error_fields(result)) if isinstance(result, Error) else (True, result))
            if len(results) == len(bodies):
                answer(results)

        for body in bodies:
            self._serve(name, "apply", body, collect)

    def _dispatch(self, name: str, operation: str, arguments: dict[str, Any], answer: Answer) -> object:
        if operation == "overview":
            return self._overview()
        residents = self._residents
        if operation == "reshard":
            with self._closing(name):
                residents.reshard(name, shards := check_shards(arguments["shards"]))
            return {"shards": shards}
        if (space := residents.get(name)) is None:
            space = self._open(name, **arguments) if operation == "open" else residents.load(name)
            self._marker.request(self._serial)  # in place of the recovery
        if operation in messages.WRITES:
            return self._write(space, operation, arguments)
        if operation == "bundle":
            self._serve_bundle(name, messages.check_bundle(arguments["bodies"]), answer)
            return _LATER
        if operation != "stage":
            self._commit(name, space)
        match operation:
            case "open":
                return {"epoch": space.transactions.epoch, "shards": residents.all[name].shards}
            case "drop_space":
                facts = space.facts()
                with self._closing(name):
                    residents.drop(name)
                return facts
            case "subscribe":
                instance = residents.all[name].instance
                if arguments.pop("instance") not in (None, instance):
                    arguments["since"] = None
                return self._polls.subscribe(space, instance, **arguments)
            case "poll":
                self._polls.poll(space, answer, **arguments)
                return _LATER
            case "release":
                return self._release(space, arguments["handle"])
        return self._operations.perform(space, operation, arguments)

    def _open(self, name: str, bare: bool | None, clock: object, shards: object, create: bool | None) -> Space:
        try:
            if create is False:
                return self._residents.load(name)
            count = check_shards(1 if shards is None else shards)
            return self._residents.create(name, bool(bare), check_clock(clock), count)
        except Error:
            self._residents.rosters.pop(name, None)  # the name may never come up again
            raise

    def _write(self, space: Space, operation: str, arguments: dict[str, Any]) -> object:
        fields = arguments.pop("ticket")
        ticket = None if fields is None else Ticket(*messages.check_ticket(fields))
        if ticket and (summary := space.transactions.find(ticket)):
            return self._operations.repeat(space, summary, arguments.get("upload"))
        prepared = space.transactions.prepared[-1:]
        try:
            result = self._operations.perform(space, operation, arguments)
        except Exception:  # which may have come after the transaction, while its reply was being made
            while space.transactions.prepared and not (prepared and space.transactions.prepared[-1] is prepared[0]):
                space.transactions.abort()
            raise
        if ticket:
            space.transactions.sign(ticket, self._operations.summarize(space, operation, result))
        if space.transactions.erasing:
            self._finish_erasing(space)
        return result

    def _finish_erasing(self, space: Space) -> None:
        """Pages that were sent, or are still to be, may name what has gone. Their clients start again."""
        try:
            space.commit()
        finally:
            for name in [name for name, handle in self._handles.all.items() if not isinstance(handle, Upload)]:
                self._release(space, name)

    def _commit(self, name: str, space: Space) -> None:
        try:
            space.transactions.commit()
        except (StorageError, MemoryError) as error:  # which each write has been answered with
            log.error("writes refused", space=name, cause=getattr(error, "cause", "out of memory"))

    def _reply(self, serial: bytes, number: int, result: object) -> None:
        frames = codec.encode_error(number, result) if isinstance(result, Error) else codec.encode_reply(number, result)
        self._send(serial, *frames)

    def _overview(self) -> object:
        self.flush()
        spaces = {}
        for name, resident in self._residents.all.items():
            with suppress(UnavailableError):  # a shard has just gone
                spaces[name] = resident.space.status()
        return {"pid": os.getpid(), "spaces": spaces}

    def _roster(self, name: str, doors: Any) -> None:
        self._residents.rosters[name] = [Door(*door) for door in doors]

    def _ping(self, name: str) -> None:
        """The reply is all that is wanted."""

    def _wake(self, name: str) -> None:
        space = self._residents.get(name) or self._residents.load(name)
        self._commit(name, space)
        space.graph.shards()  # which fails if one is lost, and the gateway then tries again
        space.clock.tick()

    def _unload(self, name: str, idle: float = 0, crowded: float = 0) -> int | None:
        """For a space that has been idle, or has crowded this worker, for so many seconds.

        Returns the second at which it is next needed, or None if it stays. One that failed to load is needed now.
        """
        due = 0
        if space := self._residents.get(name):
            self._commit(name, space)
            due, handles = space.clock.next_due(), [each for each in self._handles.all.values() if each.space is space]
            if idle and (handles or due < time.time() + idle):
                return None
            is_transferring = not all(isinstance(each, Stream) for each in handles)
            if crowded and (is_transferring or space.graph.budget.memory > crowded * _BYTES_LOADED_PER_SECOND):
                return None
            self._residents.note_due(name, due)
            with self._closing(name):
                self._residents.unload(name)
        self._residents.rosters.pop(name, None)
        return due

    @contextmanager
    def _closing(self, name: str) -> Iterator[None]:
        """For a block that may close a space: answers all that waits for it. Its subscribers resume by themselves."""
        if space := self._residents.get(name):
            self._commit(name, space)
        try:
            yield
        finally:
            if self._residents.get(name) is not space:
                self._dirty.pop(name, None)
                for key in [key for key, handle in self._handles.all.items() if handle.space is space]:
                    if isinstance(handle := self._handles.pop(key), Stream):
                        self._polls.end(handle)

    def _release(self, space: Space, name: str) -> object:
        if name in self._handles.all and self._handles.all[name].space is space:
            released = self._handles.pop(name)
            if isinstance(released, Stream):
                self._polls.end(released)
                space.subscriptions.close(released.feed)
        return None

    def _each_second(self, now: float) -> None:
        for name, (space, *_) in self._residents.all.items():
            self._marker.space("upkeep", name)
            with _logging_errors():
                space.graph.check()
                space.clock.tick()
        self._marker.clear()
        self._polls.answer_woken()
        for key, handle in list(self._handles.all.items()):
            if handle.expires <= now:
                with _logging_errors():
                    self._release(handle.space, key)


def _answer_committed(answer: Answer, result: object, error: BaseException | None) -> None:
    if error and not isinstance(error, Error):
        error = UnavailableError(f"the commit failed with {type(error).__name__}", "try again")
    answer(error or result)


@contextmanager
def _logging_errors() -> Iterator[None]:
    """For work that no client waits for, and that must not take the worker's other spaces down."""
    try:
        yield
    except Error as error:
        log.warning("background work failed", error=type(error).__name__)
