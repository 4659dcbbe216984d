"""How the shards of a space keep in step.

Work comes in *turns*. The leader starts one by sending orders, and may ask for replies. Within a turn, shards that
run plans exchange parcels in *steps*: each sends one message to every other, and then reads theirs. A shard that fails
*halts* the turn for all, and whatever is still under way for that turn is then ignored.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from lemmalog.dataflow.kernels.collector import EnoughError
from lemmalog.dataflow.kernels.exchange import Delivery, Exchange, Post
from lemmalog.dataflow.kernels.execution import Run
from lemmalog.dataflow.kernels.plan import Plan
from lemmalog.dataflow.shards import messages
from lemmalog.errors import lost_shard

ORDERS, REPLY, _STEP, _HALT = range(4)
Reason = tuple[str, str]
"""The budget that ran out, or "" for the machine's memory, and the rule that was running."""
ENOUGH: Reason = ("enough", "")
"""Halts a goal that has the rows that it needs. The shards still reply."""

# What a shard says of itself in a step. It is behind if it has yet to deliver parcels of earlier steps.
_BUSY, _BEHIND = 1, 2


class Wire(Protocol):
    """A shard's links to the others. Messages from one shard arrive in order."""

    shard: int
    shards: int
    neighbours: int
    """How many of them, itself included, share its machine."""

    def send(self, shard: int, message: bytes) -> None:
        """This neither waits nor fails."""

    def receive(self) -> bytes | None:
        """The next message from any shard, or None once one of them is gone."""

    def is_broken(self) -> bool: ...

    def close(self) -> None: ...


class HaltedError(Exception):
    """Another shard has ended the turn. The argument is its `Reason`."""


class Peers:
    find: Callable[..., tuple[object, Plan, Exchange]]
    """Takes the label of an exchange, and gives the first arguments of a `Delivery`. The graph that runs sets this."""

    def __init__(self, wire: Wire, post: Post) -> None:
        self.wire, self.post = wire, post
        self.others = [shard for shard in range(wire.shards) if shard != wire.shard]
        self.turn = self.sent_bytes = 0
        self.lost = False
        self._unread: list[deque[tuple[int, int, Any]]] = [deque() for _ in range(wire.shards)]
        self._halts: dict[int, Reason] = {}
        self._deliveries: list[Delivery] = []

    def start(self, turn: int) -> None:
        self.turn, self._deliveries = turn, []
        self.post.clear()
        if self._halts:
            self._halts = {each: reason for each, reason in self._halts.items() if each >= turn}
        for unread in self._unread:
            while unread and unread[0][0] < turn:
                unread.popleft()

    def send(self, shards: Iterable[int], kind: int, content: object) -> None:
        message = messages.pack((self.wire.shard, self.turn, kind, content))
        for shard in shards:
            self.wire.send(shard, message)
            self.sent_bytes += len(message)

    def halt(self, reason: Reason) -> None:
        self.send(self.others, _HALT, reason)

    def check(self, steps: int = 0) -> None:
        """Called during long work, which is in vain once a shard is gone."""
        self.lost |= self.wire.is_broken()
        if self.lost:
            raise lost_shard()

    def next_orders(self) -> Any:
        """Wait for the leader's, and start their turn."""
        unread = self._unread[0]
        while not (unread and unread[0][1] == ORDERS):
            unread.popleft() if unread else self._receive()
        turn, _, orders = unread.popleft()
        self.start(turn)
        return orders

    def take(self, shard: int, kind: int) -> Any:
        """Wait for a shard's next message of this kind."""
        unread = self._unread[shard]
        while True:
            if (reason := self._halts.get(self.turn)) and (reason != ENOUGH or kind != REPLY):
                raise EnoughError if reason == ENOUGH else HaltedError(reason)
            if not unread:
                self._receive()
            elif unread[0][0] > self.turn:  # it has heard of a halt that has yet to arrive here
                raise HaltedError(("", ""))
            elif (message := unread.popleft())[1] == kind:
                return message[2]

    def meet(self, run: Run, vote: Callable[[Run], int] | None) -> int:
        """Take steps until no shard has bindings left. Returns the bits of the votes that they then have."""
        votes = 0
        for own in self._meet(run, vote):
            votes |= own or 0
        return votes

    def agree(self, run: Run, proposal: bytes) -> bytes:
        """Meet, and return the leader's proposal."""
        chosen: bytes = self._meet(run, None if self.wire.shard else lambda _: proposal)[0]
        return chosen

    def pace(self, run: Run) -> None:
        """In the middle of a plan: take steps until no shard is behind, so that parcels cannot pile up."""
        while self._step(run, _BUSY, None)[0] & _BEHIND or self._deliveries or self.post.is_full():
            pass

    def _meet(self, run: Run, vote: Callable[[Run], object] | None) -> list[Any]:
        while True:
            state, votes = self._step(run, 0, vote)
            if not state:
                return votes

    def _step(self, run: Run, state: int, vote: Callable[[Run], object] | None) -> tuple[int, list[Any]]:
        """Returns what any shard said of itself, and each one's vote, which counts only if none was busy."""
        mail = self.post.dispatch()
        state |= _BUSY | _BEHIND if self._deliveries else _BUSY if any(mail) else 0
        own = vote(run) if vote and not state else None
        for shard in self.others:
            self.send([shard], _STEP, (state, own, mail[shard]))
        votes = [own] * self.wire.shards
        for shard in self.others:
            theirs, votes[shard], parcels = self.take(shard, _STEP)
            state |= theirs
            self._deliveries += [Delivery(*self.find(*label), *rest) for label, *rest in parcels]
        # The newest first: those are furthest along their plans, and make the fewest new ones.
        while self._deliveries and self._deliveries[-1].run(run):
            self._deliveries.pop()
        return state, votes

    def _receive(self) -> None:
        if self.lost or (message := self.wire.receive()) is None:
            self.lost = True
            raise lost_shard()
        shard, turn, kind, content = messages.unpack(message)
        if kind == _HALT:
            if content != ENOUGH or turn not in self._halts:
                self._halts[turn] = content
        elif turn >= self.turn:
            self._unread[shard].append((turn, kind, content))
