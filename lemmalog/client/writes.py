"""Sends a write so that it is applied once, however often it has to be sent."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any

from lemmalog.client.requests import Call, Request, persist
from lemmalog.errors import AccessError, Error, LimitError, StorageError, UnavailableError, UsageError
from lemmalog.protocol import codec, messages

_MOST_INLINE = 1000
_MOST_IN_CHUNK = 20_000


class Writer:
    """Gives each write a ticket, by which the space knows it again, even after a crash."""

    def __init__(self, space: str, patience: float) -> None:
        self._space, self._patience = space, patience
        self._start()

    def write(
        self, operation: str, chunks: Iterable[bytes] = (), width: int | None = None, /, **arguments: object
    ) -> Call[Any]:
        """`chunks` go ahead as an upload. They are kept until the reply, since a restart loses the upload."""
        if self._pid != os.getpid():  # a forked child is another client
            self._start()
        remaining, kept = iter(chunks), list[bytes]()
        with self._lock:
            number = next(self._numbers)
            self._unsettled[number] = None

        in_doubt = False

        def attempt() -> Call[Any]:
            nonlocal in_doubt
            if chunks:
                arguments["upload"] = yield from self._stage(kept, remaining, width)
            with self._lock:
                floor = next(iter(self._unsettled))
            # Only a first try is bundled, so that the daemon can tell which write it is that kills a worker.
            sociable = operation == "apply" and "ticket" not in arguments
            arguments["ticket"] = self._client, number, floor
            try:
                return (yield Request(self._space, operation, arguments, sociable))
            except UnavailableError as error:
                in_doubt |= error.sent
                raise

        try:
            return (yield from persist(attempt, self._patience))
        except (AccessError, LimitError, StorageError, UsageError) as error:
            if in_doubt:  # these can come before the space has looked for the ticket
                raise UnavailableError(
                    f"a first try may have been applied, and then {error.cause}", error.fix
                ) from None
            raise
        finally:
            with self._lock:
                self._unsettled.pop(number, None)

    def _start(self) -> None:
        self._pid, self._client = os.getpid(), os.urandom(16)
        self._lock = threading.RLock()
        self._numbers = count(1)
        self._unsettled: dict[int, None] = {}

    def _stage(self, kept: list[bytes], remaining: Iterator[bytes], width: int | None) -> Call[str | None]:
        upload = None
        try:
            for position in count():
                if position == len(kept):
                    kept += islice(remaining, 1)
                if position == len(kept):
                    break
                upload = yield Request(
                    self._space, "stage", {"upload": upload, "chunk": kept[position], "width": width}
                )
        except Exception:
            if upload:
                with suppress(Error):
                    yield Request(self._space, "release", {"handle": upload})
            raise
        return upload


def split(items: Iterable[object]) -> tuple[list[object], Iterable[bytes]]:
    """The items themselves if they are few, or else chunks of them."""
    if type(items) is list and len(items) < 2:
        return items, ()
    remaining = iter(items)
    first = list(islice(remaining, _MOST_INLINE + 1))
    if len(first) <= _MOST_INLINE and len(codec.pack(first)) <= messages.PAGE_BYTES:
        return first, ()
    return [], _chunks(chain(first, remaining))


def pack_parts(parts: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    """Chunks of the parts of an import, which are large enough to be measured one by one."""
    frames, size = list[bytes](), 0
    for frame in chain.from_iterable(map(_part_frames, parts)):
        if frames and size + len(frame) > messages.PAGE_BYTES:
            yield codec.join(frames)
            frames, size = [], 0
        frames.append(frame)
        size += len(frame)
    yield codec.join(frames)


def _part_frames(part: Sequence[Any]) -> Iterator[bytes]:
    frame = codec.pack(part)
    if len(frame) <= codec.MAX_MESSAGE // 4 or part[0] != "facts" or len(part[3]) == 1:
        yield frame
        return
    del frame
    for half in (slice(len(part[3]) // 2), slice(len(part[3]) // 2, None)):
        yield from _part_frames([each[half] if isinstance(each, list | tuple) else each for each in part])


def _chunks(items: Iterator[object]) -> Iterator[bytes]:
    try:
        while chunk := list(islice(items, _MOST_IN_CHUNK)):
            yield from _packed(chunk)
    except UnavailableError as error:  # trying again would go on without the items that were not made
        raise Error(f"the rows could not be produced: {error.cause}", error.fix) from error


def _packed(chunk: list[object]) -> Iterator[bytes]:
    frame = codec.pack(chunk)
    if len(frame) <= codec.MAX_MESSAGE // 4 or len(chunk) == 1:
        yield frame
        return
    step = max(1, len(chunk) * messages.PAGE_BYTES // len(frame))
    del frame
    for start in range(0, len(chunk), step):
        yield from _packed(chunk[start : start + step])
