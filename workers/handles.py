"""What a worker keeps for a client between requests: uploads, cursors and subscriptions.

Clients pull one page at a time, so nothing piles up in a socket for one that is slow or gone.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lemmalog.protocol.codec import unpack
from lemmalog.protocol.messages import PAGE_BYTES

from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.errors import ProtocolError
from lemmalog.space.feeds import Feed, Part
from lemmalog.space.space import Space

_RUN_BYTES = 32


@dataclass(eq=False)
class Handle:
    space: Space
    expires: float = field(default=0.0, init=False)


@dataclass(eq=False)
class Upload(Handle):
    chunks: deque[bytes] = field(default_factory=deque)
    size: int = 0

    def drain(self) -> Iterator[bytes]:
        while self.chunks:
            yield self.chunks.popleft()

    def items(self) -> Iterator[Any]:
        """The rows or changes in the chunks."""
        for chunk in self.drain():
            if not isinstance(items := unpack(chunk), tuple):
                raise ProtocolError("a chunk is not an array", "follow the wire specification")
            yield from items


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


@dataclass(frozen=True)
class Caller:
    """Where a reply goes."""

    route: bytes
    id: int


@dataclass(eq=False)
class Stream(Handle):
    """A subscription. It keeps the last page until the next is asked for, in case the client gave up on the reply."""

    feed: Feed
    pages: int = 0
    last: list[Any] = field(default_factory=list)
    waiter: Caller | None = None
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
