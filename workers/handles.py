"""What a worker keeps for a client between requests: uploads, cursors and subscriptions.

Clients pull one page at a time, so nothing piles up in a socket for one that is slow or gone.
"""

from __future__ import annotations

import reprlib
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.errors import Error, LimitError, ProtocolError, UnavailableError
from lemmalog.protocol.codec import unpack_items
from lemmalog.protocol.messages import LEASE_SECONDS, PAGE_BYTES
from lemmalog.rows import Integers
from lemmalog.space.feeds import Feed, Part
from lemmalog.space.space import Space

Answer = Callable[[object], object]
"""Sends the reply to a request: its result, or an `Error`."""

MAX_TRANSFERS = 1000
_RUN_BYTES = 32


@dataclass(eq=False)
class Handle:
    space: Space
    expires: float = field(default=0.0, init=False)


@dataclass(eq=False)
class Upload(Handle):
    """Changes wait as they came. Rows are encoded as soon as the worker has time, while the client packs the next."""

    width: int | None
    """None for changes, 0 for rows, or the number of integers in a row."""
    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    tail: Iterable[Any] = ()
    rows: ZSet | None = None
    error: Error | None = None

    def __iter__(self) -> Iterator[Any]:
        """The items in the chunks, and then those of `tail`."""
        return chain(chain.from_iterable(map(unpack_items, self.chunks)), self.tail)

    def encode(self) -> None:
        """A refusal is kept for the client's next request."""
        if self.width is not None and not self.error:
            try:
                self.rows = self.space.encode(Integers(self.width, self.chunks) if self.width else self, self.rows)
            except Error as error:
                self.rows, self.error = None, copy(error)
            self.chunks, self.size = [], 0


@dataclass(eq=False)
class Cursor(Handle):
    rows: ZSet
    position: int = 0

    def page(self, size: int = PAGE_BYTES) -> tuple[Any, Any, int]:
        """The next rows, their confidences or None if all are 1, and how much of `size` is left."""
        start = self.position
        self.position, size = self.rows.fit(start, size)
        confidences = None if self.rows.is_certain() else self.rows.confidences(start, self.position)
        return self.rows.rows(start, self.position), confidences, size

    def is_done(self) -> bool:
        return self.position == self.rows.count


@dataclass(eq=False)
class Dump(Handle):
    """A cursor over the contents of a space."""

    items: Iterator[tuple[int, Any]]
    _done: bool = False

    def page(self, size: int = PAGE_BYTES) -> tuple[Any, Any, int]:
        page = []
        while size > 0 and (item := next(self.items, None)):
            page.append(item[1])
            size -= item[0] + _RUN_BYTES
        self._done = size > 0
        return page, None, size

    def is_done(self) -> bool:
        return self._done


@dataclass(eq=False)
class Stream(Handle):
    """A subscription. It keeps the last page until the next is asked for, in case the client gave up on the reply."""

    feed: Feed
    pages: int = 0
    last: list[Any] = field(default_factory=list)
    waiter: Answer | None = None
    deadline: float = 0.0
    _epoch: int = 0
    _parts: deque[Part] = field(default_factory=deque)
    _cursor: Cursor | None = None

    def page(self, number: int) -> list[Any]:
        """The updates of a page, counted from 0. It is empty, and does not count, if there are none yet."""
        if number == self.pages - 1:
            return self.last
        if number != self.pages:
            raise ProtocolError(f"the next page is {self.pages}, not {number}", "ask for the pages in order")
        updates = []
        size = PAGE_BYTES
        while size > 0 and (self._parts or self._start_update()):
            runs = []
            while size > 0 and self._parts:
                run, size = self._run(size - _RUN_BYTES)
                runs.append(run)
            updates.append((self._epoch, runs, not self._parts))
        if updates:
            self.pages, self.last = self.pages + 1, updates
        return updates

    def _start_update(self) -> bool:
        if entry := self.space.subscriptions.take(self.feed):
            self._epoch, self._parts = entry.epoch, deque(entry.parts)
        return entry is not None

    def _run(self, size: int) -> tuple[Any, int]:
        kind, goal, zset = self._parts[0]
        rows, confidences = (), None
        if zset is not None:
            self._cursor = self._cursor or Cursor(self.space, zset)
            rows, confidences, size = self._cursor.page(size)
        if self._cursor is None or self._cursor.is_done():
            self._parts.popleft()
            self._cursor = None
        return (kind, goal, rows, confidences), size


Kind = TypeVar("Kind", bound=Handle)


class Handles:
    """Each is leased, and its name cannot be guessed."""

    def __init__(self, timer: Callable[[], float]) -> None:
        self._timer = timer
        self.all: dict[str, Handle] = {}
        self._transfers: dict[str, Upload | Cursor | Dump] = {}

    @staticmethod
    def new_name() -> str:
        return secrets.token_hex(12)

    def keep(self, handle: Handle, name: str | None = None) -> str:
        name = name or self.new_name()
        if isinstance(handle, Upload | Cursor | Dump) and name not in self._transfers:
            if sum(other.space is handle.space for other in self._transfers.values()) >= MAX_TRANSFERS:
                raise LimitError(f"the space has {MAX_TRANSFERS:,} uploads and cursors", "finish or release some")
            self._transfers[name] = handle
        handle.expires = self._timer() + LEASE_SECONDS
        self.all[name] = handle
        return name

    def find(self, space: Space, name: str, kind: type[Kind]) -> Kind:
        handle = self.all.get(name)
        if not isinstance(handle, kind) or handle.space is not space:
            cause = f"the {kind.__name__.lower()} {reprlib.repr(name)} has expired, or was lost in a restart"
            raise UnavailableError(cause, "start it again")
        self.keep(handle, name)
        return handle

    def pop(self, name: str) -> Handle:
        self._transfers.pop(name, None)
        return self.all.pop(name)

    def uploads(self) -> list[Upload]:
        return [each for each in self._transfers.values() if isinstance(each, Upload)]
