"""Every operation on a space, defined once. A write only prepares its transaction; the caller commits it."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from lemmalog.dataflow.explain import explain
from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.costs import to_cost
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.errors import LimitError, UsageError, brief
from lemmalog.language.syntax import NOW
from lemmalog.limits import Limits
from lemmalog.results import Batch, Commit, Explanation, Fault
from lemmalog.rows import Integers, Rows
from lemmalog.space import conflicts
from lemmalog.space.batches import Batches, Source
from lemmalog.space.budgets import EXHAUSTION, refusal
from lemmalog.space.catalog import Catalog, check_name
from lemmalog.space.clock import Clock
from lemmalog.space.goals import Bind, Goal, Goals
from lemmalog.space.log import Log, MemoryLog, Record
from lemmalog.space.status import status
from lemmalog.space.subscriptions import Subscriptions
from lemmalog.space.transactions import Transactions
from lemmalog.values import check_label

Result = TypeVar("Result")


class Reading(NamedTuple):
    """An answer that is still encoded."""

    goal: Goal
    rows: ZSet
    epoch: int
    faults: Sequence[Fault]


class Space:
    """Not thread-safe. Without a `log`, it lives in memory alone."""

    def __init__(
        self,
        limits: Limits,
        epoch: int = 0,
        log: Log | None = None,
        clock: Callable[[], float] = time.time,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        graph = self._graph = Graph(limits)
        # Even a function that does nothing lets the process's other threads run during long work.
        graph.budget.progress = progress or (lambda steps: None)
        catalog = self._catalog = Catalog(graph)
        self._goals = Goals(graph, catalog)
        self.transactions = Transactions(graph, catalog, log or MemoryLog(limits.history, epoch), epoch, clock)
        self._batches = Batches(graph, catalog, self.transactions)
        self.clock = Clock(graph, self.transactions, self)
        self.subscriptions = Subscriptions(graph, catalog, self.transactions, self._batches, self.clock.tick)

    def install(self, text: str) -> Batch:
        source = Source.parse(text, self._catalog)
        self.transactions.tidy()
        self.clock.tick(source.is_timed())
        return self._sparing(self._batches.install, source)

    def uninstall(self, batch: str) -> Commit:
        self.clock.tick()
        return self._sparing(self._batches.uninstall, batch)

    def encode(self, rows: Rows | Integers, onto: ZSet | None = None) -> ZSet:
        """Check rows ahead of their `load`. That is outside the transaction, so a generator may use this space."""
        try:
            return self._graph.encode(rows, onto)
        except EXHAUSTION as error:
            self._graph.hasten_sweep()
            raise refusal(error, self._graph) from None

    def load(self, relation: str, rows: Rows | ZSet, source: str, confidence: float) -> Commit:
        relation, source, cost = check_name(relation), check_label(source, "source"), to_cost(confidence)
        self.transactions.tidy()
        encoded = rows if isinstance(rows, ZSet) else self.encode(rows)

        def write() -> list[Arrangement]:
            if encoded.count and (table := self._catalog.resolve(relation, encoded.arity, True)):
                self._graph.load(table, encoded, source, cost)
            return self._graph.propagate()

        self.clock.tick()
        return self._sparing(self.transactions.prepare, write)

    def apply(
        self,
        changes: Iterable[Any],
        source: str | None,
        agent: str,
        only_if: str | None = None,
        unless: str | None = None,
        bind: Bind | None = None,
    ) -> Commit:
        self.transactions.tidy()
        if source is not None:
            source = agent = check_label(source, "source")

        def write() -> list[Arrangement]:
            self._graph.apply(changes, agent, source, self._catalog.resolve)
            return self._graph.propagate()

        if only_if is None and unless is None and bind is None:
            self.clock.tick()
        else:
            self._guard(only_if, unless, bind)
        return self._sparing(self.transactions.prepare, write)

    def query(self, goal: str, bind: Bind | None) -> Reading:
        compiled = self._goals.compile(goal, bind)
        self.clock.tick(compiled.timed)
        rows = self._read(compiled, bind, True)
        return Reading(compiled, rows, self.transactions.epoch, self._graph.faults())

    def count(self, goal: str, bind: Bind | None) -> int:
        compiled = self._goals.compile(goal, bind)
        self.clock.tick(compiled.timed)
        count: int = self._read(compiled, bind, False)
        return count

    def batches(self) -> list[Batch]:
        return self._batches.all()

    def relations(self) -> dict[str, int]:
        return self._catalog.relations()

    def facts(self) -> int:
        """The number of base facts."""
        return sum(table.facts() for table in self._catalog.written.values())

    def explain(self) -> Explanation:
        return explain(self._graph)

    def status(self) -> dict[str, Any]:
        return status(self._graph, self.transactions, self._batches, self.subscriptions)

    def maintain(self) -> None:
        """Let the log take a checkpoint, if one is due. Call this after a commit, once its replies are out."""
        self.transactions.log.maintain(self._stored, self._checkpoint)

    def recover(self, records: Iterable[Record]) -> None:
        """Bring a new space to the state that a checkpoint and the records after it describe."""
        graph, transactions = self._graph, self.transactions
        texts: dict[int, str] = {}

        def write() -> None:
            graph.budget.enforced = False  # what was stored comes back whole
            for record in records:
                graph.import_blocks(record.values, record.blocks, False, graph.table)
                texts.update(record.installed)
                for epoch, _ in record.uninstalled:
                    del texts[epoch]
                transactions.receipts.add(record.receipts)
                transactions.epoch = transactions.committed = record.epoch
                transactions.clock = record.clock
            self._catalog.adopt(graph.propagate())

        transactions.rebuild(write)
        self.clock.recover()
        self._batches.recover(texts)
        transactions.tidy()

    def close(self) -> None:
        """Close the log and make the space unusable, so that its memory is freed with the last reference to it."""
        self.transactions.log.close()
        self._graph.close()
        self.clock.close()

    def is_busy(self) -> bool:
        """Whether a request is under way, as it is for a progress callback or a signal handler."""
        return self._graph.busy

    def _sparing(self, write: Callable[..., Result], *arguments: object) -> Result:
        """A subscription whose goal runs past a budget is ended, rather than the write being refused."""
        while True:
            try:
                return write(*arguments)
            except LimitError as error:
                if not self.subscriptions.end_running(error):
                    raise

    def _guard(self, only_if: str | None, unless: str | None, bind: Bind | None) -> None:
        guards = [(text, wanted) for text, wanted in ((only_if, True), (unless, False)) if text is not None]
        if not guards:
            raise UsageError("`bind` has no goal to apply to", "pass `only_if` or `unless`")
        compiled = self._goals.compile_all([text for text, _ in guards], bind)
        self.clock.tick(any(goal.timed for goal, _ in compiled))
        for (goal, own), (text, wanted) in zip(compiled, guards, strict=True):
            rows: ZSet = self._read(goal, own, True)
            if bool(rows.count) != wanted:
                cause = f"the guard `{brief(text)}` has {'no answer' if wanted else 'an answer'}"
                shown = rows.rows(0, conflicts.ROWS_KEPT)
                raise conflicts.conflict(
                    cause, "read the space again, and decide anew", goal.columns, shown, rows.count
                )

    def _read(self, goal: Goal, bind: Bind | None, keep: bool) -> Any:
        self.transactions.tidy()
        if self._batches.suspended:
            self._batches.check_readable(goal.names)
        try:
            return goal.query.run(self._graph, bind.values() if bind else (), keep)
        except EXHAUSTION as error:
            raise refusal(error, self._graph) from None

    def has_suspended(self) -> bool:
        return bool(self._batches.suspended)

    def tame(self, error: LimitError) -> bool:
        """For the clock: end the subscription, or suspend the batch, that has just run away in a tick."""
        if self.subscriptions.end_running(error):
            return True
        suspended = self._batches.suspend(error)
        self.subscriptions.restart_unreadable()
        return suspended

    def _bases(self) -> list[Arrangement]:
        return [self._graph.table(NOW), *self._catalog.written.values()]

    def _stored(self) -> int:
        return sum(table.stored() for table in self._bases())

    def _checkpoint(self) -> Record:
        values, blocks, size = self._graph.export(self._bases(), True)
        installed = [(epoch, source.text) for epoch, source in self._batches.sources.items()]
        epoch, clock, receipts = self.transactions.epoch, self.transactions.clock, self.transactions.receipts.all()
        return Record(epoch, clock, size, values, blocks, installed, receipts=receipts)
