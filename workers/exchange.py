"""Joins the shards of a space, each to each, by ZeroMQ.

The leader runs in the worker that holds the space. Any other shard is a thread of the worker that the leader invites,
so two workers that each have a shard of the other's space never wait for one another's requests.
"""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from typing import Any

import zmq

from lemmalog import sockets
from lemmalog.dataflow.graph import Graph
from lemmalog.errors import UnavailableError, absent_shard
from lemmalog.limits import Limits
from lemmalog.logs import log
from lemmalog.protocol import codec
from lemmalog.sockets import Socket
from lemmalog.workers.network import Door, Network, connect, new_socket, unwatch, watch

_JOINING_SECONDS = 60
_EXPECTING = 20  # milliseconds for which to wait on the inbox alone, which is quicker than on two sockets


class Links:
    """One shard's inbox, and its connections to those of the others. It is a `Wire` once it has `meet` them."""

    def __init__(self, network: Network, shard: int) -> None:
        self._network, self.shard, self.shards, self.neighbours = network, shard, 1, 1
        with ExitStack() as stack:
            self._inbox, self.door = network.listen()
            stack.callback(network.stop_listening, self._inbox, self.door)
            self._outbox = stack.enter_context(new_socket(network.context, zmq.ROUTER))
            self._monitor = watch(self._outbox)
            stack.callback(unwatch, self._outbox, self._monitor)
            self.close = stack.pop_all().close
        self._inbox.rcvtimeo = _EXPECTING

    def connect(self, shard: int, door: Door) -> None:
        self._outbox.connect_routing_id = b"%d" % shard
        connect(self._outbox, door, self._network.admitted)

    def meet(self, doors: Sequence[Door]) -> None:
        """Those of all shards. It has connected to the leader's already."""
        self.shards, self.neighbours = len(doors), sum(door.host == self.door.host for door in doors)
        for shard, door in enumerate(doors):
            if shard not in (0, self.shard):
                self.connect(shard, door)

    def send(self, shard: int, message: bytes) -> None:
        sockets.send(self._outbox, b"%d" % shard, message)

    def receive(self, timeout: float | None = None) -> bytes | None:
        with suppress(zmq.Again):
            return self._inbox.recv()
        ready, _, _ = zmq.select([self._inbox, self._monitor], [], [], timeout)
        return self._inbox.recv() if self._inbox in ready else None

    def expect(self) -> Any:
        """The next message, while the shards are joining."""
        if (message := self.receive(_JOINING_SECONDS)) is None:
            raise absent_shard()
        return codec.unpack(message)

    def is_broken(self) -> bool:
        return sockets.is_readable(self._monitor)


class Exchange:
    """A worker's part in sharded spaces. Invitations come to `invitations`, which listens at `door`."""

    def __init__(self, network: Network, limits: Limits, invitations: Socket, door: Door) -> None:
        self._network, self._limits, self.door = network, limits, door
        self._threads: list[threading.Thread] = []
        threading.Thread(target=self._accept, args=[invitations], daemon=True).start()

    def lead(self, shards: int, workers: Sequence[Door]) -> Graph:
        """A new graph, whose other shards go to these workers in turn."""
        from lemmalog.dataflow.shards.leader import Leader  # which most workers never need

        with ExitStack() as stack:
            links = stack.enter_context(closing(Links(self._network, 0)))
            for shard, worker in zip(range(1, shards), cycle(workers)):
                links.connect(-shard, worker)
                links.send(-shard, codec.pack((shard, links.door)))
            joined = dict(links.expect() for _ in range(1, shards))
            links.meet(doors := [links.door, *(Door(*joined[shard]) for shard in range(1, shards))])
            for shard in joined:
                links.send(shard, codec.pack(doors))
            for _ in joined:  # until all know each other, none may send a parcel
                links.expect()
            graph = Leader(self._limits, links)
            stack.pop_all()
        return graph

    def wait(self) -> None:
        """Until the leaders of this worker's shards have closed their spaces."""
        for thread in self._threads:
            thread.join()

    def _accept(self, invitations: Socket) -> None:
        while True:
            shard, leader = codec.unpack(invitations.recv())
            try:
                (thread := threading.Thread(target=self._hold, args=[shard, Door(*leader)], daemon=True)).start()
                self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            except RuntimeError:
                log.exception("shard failed")

    def _hold(self, shard: int, leader: Door) -> None:
        from lemmalog.dataflow.shards.orders import serve

        try:
            with suppress(UnavailableError), closing(Links(self._network, shard)) as links:
                links.connect(0, leader)
                links.send(0, codec.pack((shard, links.door)))
                links.meet([Door(*door) for door in links.expect()])
                links.send(0, codec.pack(None))
                serve(self._limits, links)
        except Exception:  # the leader sees its links close, and loads the space anew
            log.exception("shard failed")
