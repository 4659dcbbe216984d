"""Calls of the methods of a `Part`, from the leader to the other shards.

Orders that need no reply wait, and travel with the next that does. If one of those fails, its shard does no more of
the transaction, and says so when it is next asked.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from lemmalog.dataflow.kernels.budget import ExhaustedError
from lemmalog.dataflow.shards.part import Part
from lemmalog.dataflow.shards.peers import ORDERS, REPLY, HaltedError, Peers, Reason, Wire
from lemmalog.errors import UnavailableError
from lemmalog.limits import Limits

HOST = 0
Order = tuple[int, str, tuple[int, bool, int, bool], bytes]
"""The number of a graph, which is HOST or a guest's; a method; the terms of the budget; and the packed arguments."""

_MOST_WAITING = 1 << 18  # bytes
# Carried out even after a failure, and whatever the budget.
_UNCONDITIONAL = ("abort", "close", "define_goal", "forget_goals")
# Whatever the budget too, since they take little, and no question need follow that would bring a failure to light.
_UNBUDGETED = {*_UNCONDITIONAL, "take_census", "replicate", "update_replica", "replace_replica", "prepare", "commit"}


class Orders:
    """The leader's side."""

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._waiting: dict[int, list[Order]] = {shard: [] for shard in peers.others}
        self._bytes = 0

    def tell(self, order: Order, shards: Sequence[int]) -> None:
        for shard in shards:
            self._waiting[shard].append(order)
        self._bytes += len(order[3]) + 64
        if self._bytes > _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        self._bytes = 0
        self._send([shard for shard, waiting in self._waiting.items() if waiting], False)

    def ask(self, order: Order, shards: Sequence[int], own: Callable[[], Any]) -> list[Any]:
        """What the leader's `own` call returns, and then what each of these shards does."""
        for shard in shards:
            self._waiting[shard].append(order)
        self._send(shards, True)
        try:
            return [own(), *(self._peers.take(shard, REPLY) for shard in shards)]
        except BaseException as error:
            if not isinstance(error, HaltedError):
                self._peers.halt(("", ""))
            raise

    def _send(self, shards: Sequence[int], asking: bool) -> None:
        self._peers.start(self._peers.turn + 1)
        lost, self._peers.lost = self._peers.lost, True  # unless they all get their orders
        for shard in shards:
            self._peers.send([shard], ORDERS, (self._waiting[shard], asking))
            self._waiting[shard] = []
        self._peers.lost = lost


def serve(limits: Limits, wire: Wire) -> None:
    """Be a shard other than the leader, until any shard is gone."""
    shard = _Shard(limits, wire)
    try:
        with suppress(UnavailableError):
            while True:
                shard.take_turn()
    finally:
        shard.close()


class _Shard:
    def __init__(self, limits: Limits, wire: Wire) -> None:
        self._host = Part(limits, wire)
        self._graphs = {HOST: self._host}
        self._failure: Reason | None = None

    def take_turn(self) -> None:
        peers = self._host.peers
        orders, asking = peers.next_orders()
        for order in orders[:-1] if asking else orders:
            _, self._failure = self._obey(*order)
        if asking:
            with suppress(HaltedError):
                result, failure = self._obey(*orders[-1])
                peers.halt(failure) if failure else peers.send([0], REPLY, result)

    def close(self) -> None:
        for graph in self._graphs.values():
            graph.close()

    def _obey(self, number: int, method: str, terms: Any, arguments: bytes) -> tuple[Any, Reason | None]:
        """The result, and why the transaction or the read has failed, if it has."""
        failure, budget = None if method == "abort" else self._failure, self._host.budget
        if failure and method not in _UNCONDITIONAL:
            assert method != "prepare", "the leader has missed a failure"
            return None, failure
        if self._host.is_sweep_due() and all(graph.is_idle() for graph in self._graphs.values()):
            budget.enforced = False
            self._host.sweep_all()
        if number not in self._graphs:
            self._graphs[number] = Part(budget.limits, self._host.peers.wire, self._host)
        graph = self._graphs.pop(number) if method == "close" else self._graphs[number]
        budget.adopt(*terms)
        budget.enforced &= method not in _UNBUDGETED
        try:
            return getattr(graph, method)(*graph.unpack(arguments)), failure
        except (ExhaustedError, MemoryError) as error:
            if method in _UNBUDGETED:
                raise
            self._host.hasten_sweep()
            return None, (error.args[0] if isinstance(error, ExhaustedError) else "", graph.running())
