"""An embedded memory whose graph is spread over threads of this process."""

import threading
from contextlib import contextmanager
from queue import SimpleQueue

from lemmalog import Limits, Memory
from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.shards.leader import Leader
from lemmalog.dataflow.shards.orders import serve
from lemmalog.memory.builtin import new_space


class Queues:
    neighbours = 1

    def __init__(self, shard, inboxes):
        self.shard, self.shards, self.inboxes = shard, len(inboxes), inboxes

    def send(self, shard, message):
        self.inboxes[shard].put(message)

    def receive(self):
        return self.inboxes[self.shard].get()

    def is_broken(self):
        return False

    def close(self):
        for inbox in self.inboxes:
            inbox.put(None)


@contextmanager
def sharded(shards, bare=True, clock=None, limits=None):
    """A failure of another shard's thread is pytest's to report."""
    limits, inboxes = limits or Limits(), [SimpleQueue() for _ in range(shards)]
    threads = [threading.Thread(target=serve, args=(limits, Queues(n, inboxes)), daemon=True) for n in range(1, shards)]
    for thread in threads:
        thread.start()
    graph = Leader(limits, Queues(0, inboxes)) if threads else Graph(limits)
    try:
        with Memory(new_space(graph, bare, clock)) as mem:
            yield mem
    finally:
        Queues(0, inboxes).close()
        for thread in threads:
            thread.join()
