"""Which of each client's writes were applied, so that one that is sent again is not applied again."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lemmalog.errors import LimitError, UsageError

MAX_CLIENTS = 10_000
MAX_UNSETTLED = 100_000

Summary = int | Mapping[str, int | str]
"""What is kept of the reply to a write: its epoch or, where it has more that names no fact, those fields."""
Receipt = tuple[bytes, int, int, Summary]
"""The fields of a ticket, and the summary."""


class Ticket(NamedTuple):
    """Names a write. The client has had the reply to all of its writes below `floor`, or has given up on them."""

    client: bytes
    number: int
    floor: int


class Receipts:
    """Remembers the clients that wrote last. Only what is committed is added."""

    def __init__(self) -> None:
        self._epochs: OrderedDict[bytes, dict[int, Summary]] = OrderedDict()
        self._floors: dict[bytes, int] = {}

    def find(self, ticket: Ticket) -> Summary | None:
        """The summary of a write, if it was applied."""
        if ticket.number < self._floors.get(ticket.client, 0):
            raise UsageError("this write is below its client's floor", "give each write a higher number")
        epochs = self._epochs.get(ticket.client)
        if epochs and len(epochs) >= MAX_UNSETTLED and ticket.floor <= self._floors[ticket.client]:
            raise LimitError(f"a client has {MAX_UNSETTLED:,} writes above its floor", "raise the floor")
        return epochs.get(ticket.number) if epochs else None

    def add(self, receipts: Iterable[Receipt]) -> None:
        for client, number, floor, epoch in receipts:
            epochs = self._epochs.setdefault(client, {})
            self._epochs.move_to_end(client)
            old = self._floors.get(client, floor)
            for settled in range(old, floor) if floor - old <= len(epochs) else [n for n in epochs if n < floor]:
                epochs.pop(settled, None)
            epochs[number], self._floors[client] = epoch, max(old, floor)
            if len(self._epochs) > MAX_CLIENTS:
                del self._floors[self._epochs.popitem(last=False)[0]]

    def all(self) -> list[Receipt]:
        clients = self._epochs.items()
        return [
            (client, number, self._floors[client], epoch) for client, own in clients for number, epoch in own.items()
        ]
