"""Gives a space's transactions their epochs, logs them, and publishes them.

A transaction is first *prepared*: the space shows it, but `abort` can still take it back. Prepared transactions stack
up, and `commit` makes them all durable at once. Until then, their owner must tell nobody what the space shows.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.language.syntax import NOW
from lemmalog.results import Commit, Fault
from lemmalog.space import feeds
from lemmalog.space.budgets import EXHAUSTION, refusal
from lemmalog.space.catalog import Catalog
from lemmalog.space.conflicts import check_integrity
from lemmalog.space.feeds import Entry, Feed, Part
from lemmalog.space.log import Log, Record, Stored
from lemmalog.space.receipts import Receipts, Summary, Ticket

Write = Callable[[], list[Arrangement]]
"""Makes and propagates the changes of a transaction, and returns the arrangements that changed."""
IsEpoch = Callable[[list[Arrangement]], bool]

Result = TypeVar("Result")

_FAULTY_RULES_KEPT = 1000
_CHARACTERS_PER_CHANGE = 32


class Follower(Protocol):
    """Keeps something of its own up to date with the commits."""

    def changes(self, changed: list[Arrangement]) -> Any:
        """What it will need to know of a transaction that has just been propagated."""

    def follow(self, changes: Any) -> bool:
        """That transaction is committed. Returns whether it wants to hear of more."""


class Transactions:
    """`time` reads the wall clock, or is the time at which a manual clock starts."""

    def __init__(self, graph: Graph, catalog: Catalog, log: Log, epoch: int, time: Callable[[], float] | int) -> None:
        self._graph = graph
        self._catalog = catalog
        self._time = None if isinstance(time, int) else time
        self.is_manual = self._time is None
        self.log = log
        self.epoch = self.committed = epoch
        """That of the newest transaction, prepared or committed, and of the newest committed one."""
        self.clock = time if isinstance(time, int) else 0
        """The latest time of a transaction."""
        self.supposing = False
        """While it is set, the clock stands still."""
        self.publishing = False
        self.erasing = False
        """Whether one of the prepared transactions is an erasure."""
        self.prepared: list[Record] = []
        self._parts: list[tuple[dict[Feed, list[Part]], Any]] = []
        """What each prepared transaction means to the feeds, and to the follower."""
        self.follower: Follower | None = None
        """Set it only while nothing is prepared. It is dropped when rows change in a way that it cannot follow."""
        self.waiters: list[Callable[[BaseException | None], object]] = []
        """Told once of the next commit, or of why it failed."""
        self.receipts = Receipts()
        self._signed: dict[tuple[bytes, int], Summary] = {}
        self.faults: dict[str, tuple[int, Fault]] = {}
        """For each rule, how many transactions it had a fault in, and the latest."""

    def prepare(
        self,
        write: Write,
        installed: Sequence[Stored] = (),
        uninstalled: Sequence[Stored] = (),
        dropped: Sequence[str] = (),
        is_epoch: IsEpoch | None = None,
    ) -> Commit:
        """No integrity rule can refuse a transaction that has `is_epoch`. `write` may add to `dropped`."""
        graph = self._graph
        graph.begin()
        try:
            changed = write()
            if is_epoch is None and self._catalog.integrity_rules:
                check_integrity(changed, graph, self._catalog.program)
            epoch = self.epoch + (is_epoch is None or is_epoch(changed))
            values, blocks, size = graph.export_changes(self.log.largest)
            for _, text, _ in installed or uninstalled:
                size += len(text) // _CHARACTERS_PER_CHANGE
            parts = feeds.changes(changed, graph, dropped), self.follower and self.follower.changes(changed)
        except BaseException as error:
            self._roll_back(error)
            raise
        graph.prepare()
        self.prepared.append(Record(epoch, self.now(), size or 1, values, blocks, installed, uninstalled, dropped))
        self._parts.append(parts)
        self.epoch = epoch
        faults = graph.faults()
        for fault in faults:
            self._note(fault)
        return Commit(epoch, faults)

    def suppose(self, write: Write, read: Callable[[], Result]) -> tuple[Result, Sequence[Fault]]:
        """Show `read` a transaction, and undo it. Neither the log nor a feed learns of it. Also returns its faults."""
        graph = self._graph
        graph.begin()
        try:
            check_integrity(write(), graph, self._catalog.program)
        except BaseException as error:
            self._roll_back(error)
            raise
        graph.prepare()
        try:
            faults = graph.faults()
            return read(), faults
        finally:
            graph.abort()
            self.tidy()

    def now(self) -> int:
        """The time in whole seconds, which never goes back."""
        if self._time and (second := int(self._time())) > self.clock:
            self.clock = second
        return self.clock

    def sign(self, ticket: Ticket, summary: Summary) -> None:
        """Log the newest prepared transaction as the write that this ticket names."""
        self.prepared[-1] = self.prepared[-1]._replace(receipts=[(*ticket, summary)])
        self._signed[ticket.client, ticket.number] = summary

    def find(self, ticket: Ticket) -> Summary | None:
        """The summary of the write that this ticket names, if it is prepared or committed."""
        return self._signed.get((ticket.client, ticket.number)) or self.receipts.find(ticket)

    def commit(self) -> None:
        """Log and publish the prepared transactions. If the log fails, they are all aborted."""
        records, parts = self.prepared, self._parts
        if not records:
            return
        erasing, self.erasing = self.erasing, False
        try:
            self.log.append(records, self.epoch != self.committed, erasing)
        except BaseException as error:
            while self.prepared:
                self.abort()
            self._tell(error)
            raise
        self.publishing, self.prepared, self._parts, self.committed = True, [], [], self.epoch
        self._graph.commit()
        for record, (own, followed) in zip(records, parts, strict=True):
            if followed and self.follower and not self.follower.follow(followed):
                self.follower = None
            if record.receipts:
                self.receipts.add(record.receipts)
                self._signed.clear()
            for feed, events in own.items():
                feed.put(Entry(record.epoch, events))
        self.publishing = False
        if self.waiters:
            self._tell(None)
        self.tidy()

    def abort(self) -> None:
        """Take back the newest prepared transaction."""
        for client, number, _, _ in self.prepared.pop().receipts:
            del self._signed[client, number]
        self._parts.pop()
        self._graph.abort()
        self.epoch = self.prepared[-1].epoch if self.prepared else self.committed
        self.tidy()

    def abandon(self) -> None:
        """Take back all that is not committed, wherever an error or an interrupt has stopped it."""
        if self.publishing:
            self.follower = None
            self._graph.commit()
        while not self._graph.is_idle():
            self._graph.abort()
        self.prepared, self._parts, self._signed, self.epoch = [], [], {}, self.committed
        self.supposing = self.publishing = self.erasing = self._graph.busy = False
        self.tidy()

    def rebuild(self, write: Callable[[], list[Arrangement] | None]) -> None:
        """Make a change that is no epoch, and is neither logged nor published. What is prepared is committed first."""
        self.commit()
        self._graph.begin()
        try:
            if (changed := write()) and self.follower and self.follower.changes(changed):
                self.follower = None
        except BaseException as error:
            self._roll_back(error)
            raise
        self._graph.prepare()
        self._graph.commit()
        for fault in self._graph.faults():
            self._note(fault)

    def tidy(self) -> None:
        """Reclaim the arrangements and the values that are out of use, once nothing can be undone."""
        graph = self._graph
        if graph.loose and graph.is_idle() and graph.prune(self._is_named):
            self._catalog.version += 1
        if graph.is_sweep_due():
            graph.sweep_all()

    def _tell(self, error: BaseException | None) -> None:
        waiters, self.waiters = self.waiters, []
        for waiter in waiters:
            waiter(error)

    def _is_named(self, table: Arrangement) -> bool:
        return table.relation == NOW or self._catalog.written.get(table.relation.name) is table

    def _note(self, fault: Fault) -> None:
        self.faults[fault.rule] = self.faults.pop(fault.rule, (0, fault))[0] + 1, fault
        if len(self.faults) > _FAULTY_RULES_KEPT:
            del self.faults[next(iter(self.faults))]

    def _roll_back(self, error: BaseException) -> None:
        """Abort the transaction under way. If a budget stopped it, raise the refusal."""
        refused = refusal(error, self._graph) if isinstance(error, EXHAUSTION) else None
        self._graph.abort()
        self.tidy()
        if refused:
            self._graph.hasten_sweep()  # for the next request, when nothing holds the refused one's values any more
            raise refused from None
