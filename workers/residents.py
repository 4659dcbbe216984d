"""The spaces that a worker holds. With a data folder, each is recovered from it when it is first asked for."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

from lemmalog.dataflow.graph import Graph
from lemmalog.errors import LimitError, no_space
from lemmalog.limits import Limits
from lemmalog.logs import log
from lemmalog.memory.builtin import new_space
from lemmalog.space.log import MemoryLog
from lemmalog.space.space import Space
from lemmalog.storage.folder import new_instance
from lemmalog.storage.spaces import Spaces, StoredLog, Warn, recover
from lemmalog.workers.exchange import Exchange
from lemmalog.workers.network import Door


def warner(name: str) -> Warn:
    return lambda error: log.warning("storage failed", space=name, cause=error.cause)


def _check_fit(space: Space, excused: Sequence[str]) -> None:
    for each in space.status()["suspended"]:
        if each["batch"] not in excused:
            cause = f"with this number of shards, the batch {each['batch']} would be suspended: {each['cause']}"
            raise LimitError(cause, "choose another number, raise the limit, or uninstall the batch")


class Resident(NamedTuple):
    space: Space
    instance: str
    shards: int
    store: StoredLog | None


class Residents:
    """`recovering` is called with the name of a space before the long work of reading it back."""

    def __init__(
        self, folder: Spaces | None, limits: Limits, recovering: Callable[[str], object], exchange: Exchange | None
    ) -> None:
        self._folder, self._limits, self._recovering, self._exchange = folder, limits, recovering, exchange
        self.all: dict[str, Resident] = {}
        self.sharded: dict[str, Space] = {}
        self.rosters: dict[str, Sequence[Door]] = {}
        """For a space, the workers that the gateway has chosen for its other shards."""

    def get(self, name: str) -> Space | None:
        """The space, if it is loaded."""
        return resident.space if (resident := self.all.get(name)) else None

    def load(self, name: str, shards: int | None = None, excused: Sequence[str] = ()) -> Space:
        """With `shards`, the space has so many from now on, provided that no batch but the `excused` is suspended."""
        if not (self._folder and self._folder.exists(name)):
            raise no_space(name)
        warn = warner(name)
        self._recovering(name)
        with ExitStack() as stack:
            store = stack.enter_context(closing(self._folder.open(name, self._limits.history, warn)))
            graph = stack.enter_context(closing(self._graph(name, shards or store.header.shards)))
            space = recover(store, graph, warn)
            if shards:
                _check_fit(space, excused)
                store.amend(shards, store.header.due)
            stack.pop_all()
        self._add(name, Resident(space, store.header.instance, store.header.shards, store))
        if suspended := space.suspended():
            log.warning("batches suspended", space=name, batches=suspended)
        return space

    def create(self, name: str, bare: bool, clock: int | None, shards: int) -> Space:
        """If it exists, it is only loaded."""
        if self._folder:
            if not self._folder.exists(name):
                self._folder.create(name, bare, clock, shards)
            return self.load(name)
        with ExitStack() as stack:
            # Nothing remembers the epochs of an earlier space of this name, but they were below the microseconds.
            graph = stack.enter_context(closing(self._graph(name, shards)))
            space = new_space(graph, bare, clock, time.time_ns() // 1000)
            stack.pop_all()
        self._add(name, Resident(space, new_instance(), shards, None))
        return space

    def reshard(self, name: str, shards: int) -> None:
        """Load a space anew, which must have nothing prepared."""
        if name not in self.all:
            self.load(name, shards)
            return
        old, instance, _, _ = self.all[name]
        suspended = old.suspended()
        if self._folder:
            self.unload(name)
            self.load(name, shards, suspended)
            return
        checkpoint, clock = old.checkpoint(), 0 if old.transactions.is_manual else None
        history = MemoryLog(self._limits.history, checkpoint.epoch)
        with ExitStack() as stack:
            graph = stack.enter_context(closing(self._graph(name, shards)))
            space = new_space(graph, not old.catalog.prelude.source, clock, 0, history)
            space.recover([checkpoint])
            _check_fit(space, suspended)
            stack.pop_all()
        self.unload(name)
        self._add(name, Resident(space, instance, shards, None))

    def note_due(self, name: str, due: int) -> None:
        """Leave word in its file of when a space that is about to be unloaded is needed again."""
        if store := self.all[name].store:
            store.amend(store.header.shards, due)

    def name_of(self, space: Space) -> str:
        return next(name for name, each in self.all.items() if each.space is space)

    def unload(self, name: str) -> None:
        self.sharded.pop(name, None)
        self.all.pop(name).space.close()

    def drop(self, name: str) -> None:
        epoch = self.all[name].space.transactions.epoch
        self.unload(name)
        self.rosters.pop(name, None)
        if self._folder:
            self._folder.drop(name, epoch)

    def _graph(self, name: str, shards: int) -> Graph:
        if shards == 1 or self._exchange is None:
            return Graph(self._limits)
        return self._exchange.lead(shards, [*self.rosters.get(name, ()), self._exchange.door])

    def _add(self, name: str, resident: Resident) -> None:
        self.all[name] = resident
        if resident.shards > 1:
            self.sharded[name] = resident.space
