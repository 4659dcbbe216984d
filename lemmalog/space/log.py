"""What a space remembers of its transactions. A log on disk makes them durable; any log serves `since`."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple, Protocol

from lemmalog.dataflow.kernels.blocks import Block
from lemmalog.space.receipts import Receipt
from lemmalog.values import Value

Stored = tuple[int, str, bool]
"""The epoch that names a batch, its text, and whether it is lazy."""


class Record(NamedTuple):
    """The effect of a transaction on all that is not derived. A checkpoint is one that leads from nothing."""

    epoch: int
    clock: int
    size: int
    """About the number of changes. A record that is larger than its log keeps has no blocks."""
    values: Sequence[Value] = ()
    blocks: Sequence[Block] = ()
    installed: Sequence[Stored] = ()
    uninstalled: Sequence[Stored] = ()
    dropped: Sequence[str] = ()
    """The relations that lost their last rules and facts."""
    receipts: Sequence[Receipt] = ()


class Log(Protocol):
    largest: int
    """The size of the largest record that is worth making whole."""

    def append(self, records: Sequence[Record], urgent: bool, erasing: bool = False) -> None:
        """Keep all of the records, or raise and keep none. Those that are not `urgent` may wait for the next.

        After records that are `erasing`, no earlier epoch can be had, and the log owes a `scrub`, even after a crash.
        """

    def scrub(self, checkpoint: Callable[[], Record]) -> None:
        """If it is owed, leave no trace of anything but the present state."""

    def since(self, epoch: int) -> Sequence[Record] | None:
        """The records of later epochs, oldest first, or None if they are not all kept."""

    def maintain(self, live: Callable[[], int], checkpoint: Callable[[], Record]) -> None:
        """Between transactions, replace old records by a checkpoint, if that is due with `live` rows to save."""

    def bytes(self) -> int:
        """How much is on disk."""

    def close(self) -> None: ...


class MemoryLog:
    """The latest records, up to a total size."""

    def __init__(self, capacity: int, epoch: int) -> None:
        self.largest = capacity
        self._records: deque[Record] = deque()
        self._size = 0
        self._earliest = epoch

    def append(self, records: Sequence[Record], urgent: bool, erasing: bool = False) -> None:
        for record in records:
            self._records.append(record)
            self._size += record.size
        while self._size > (0 if erasing else self.largest):
            oldest = self._records.popleft()
            self._size -= oldest.size
            self._earliest = oldest.epoch

    def scrub(self, checkpoint: Callable[[], Record]) -> None:
        """An erasure has dropped the records already."""

    def since(self, epoch: int) -> Sequence[Record] | None:
        if epoch < self._earliest:
            return None
        return list(takewhile(lambda record: record.epoch > epoch, reversed(self._records)))[::-1]

    def maintain(self, live: Callable[[], int], checkpoint: Callable[[], Record]) -> None:
        """There is nothing to recover from, so no checkpoint is ever due."""

    def bytes(self) -> int:
        return 0

    def close(self) -> None:
        self._records.clear()
