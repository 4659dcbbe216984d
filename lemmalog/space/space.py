"""Every operation on a space, defined once. A write only prepares its transaction; the caller commits it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.costs import to_cost
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.errors import LimitError, UsageError, brief
from lemmalog.results import Batch, Commit, Explanation, Fault
from lemmalog.rows import Integers, Rows
from lemmalog.space import conflicts
from lemmalog.space.batches import Batches, batch_id
from lemmalog.space.budgets import EXHAUSTION, refusal
from lemmalog.space.catalog import Catalog, check_name
from lemmalog.space.checkpoints import Checkpoints
from lemmalog.space.clock import Clock
from lemmalog.space.goals import Bind, Goal, Goals
from lemmalog.space.log import Log, MemoryLog, Record
from lemmalog.space.prelude import BARE, Prelude
from lemmalog.space.readers import PRESENT, Reader, Readers, Viewpoint
from lemmalog.space.sources import Source
from lemmalog.space.status import status
from lemmalog.space.subscriptions import Subscriptions
from lemmalog.space.transactions import IsEpoch, Transactions, Write
from lemmalog.values import check_label

Result = TypeVar("Result")
Witness = Callable[[list[Arrangement]], object]
"""Is shown the arrangements that a transaction changed, while their changes can be read."""


class Reading(NamedTuple):
    """An answer that is still encoded."""

    columns: tuple[str, ...]
    rows: Any
    """A `ZSet`, or else the number of rows."""
    epoch: int
    warnings: Sequence[str]
    faults: Sequence[Fault]


class Edit(NamedTuple):
    """Changes of one source. A retraction removes every claim, or if `own`, only that of the source."""

    changes: Sequence[Any]
    source: str
    own: bool = False
    trusted: bool = True
    """Whether it may change the sealed relations of the prelude."""


class Space:
    """Not thread-safe. Without a `log`, it lives in memory alone; with one, `recover` comes first."""

    def __init__(
        self,
        graph: Graph,
        epoch: int = 0,
        log: Log | None = None,
        clock: Callable[[], float] | int = time.time,
        progress: Callable[[int], object] | None = None,
        prelude: Prelude = BARE,
    ) -> None:
        self.graph, limits = graph, graph.budget.limits
        if progress:
            graph.budget.progress = progress
        catalog = self.catalog = Catalog(graph, prelude)
        self.transactions = Transactions(graph, catalog, log or MemoryLog(limits.history, epoch), epoch, clock)
        self._batches = Batches(graph, catalog, self.transactions)
        self._goals = Goals(graph, catalog, self._batches.demand)
        self._readers = Readers(graph, catalog, self._batches)
        self._checkpoints = Checkpoints(graph, catalog, self.transactions, self._batches)
        self.clock = Clock(graph, self.transactions, self)
        self.subscriptions = Subscriptions(graph, catalog, self.transactions, self._batches, self.clock.tick)
        if log is None and prelude is not BARE:
            self._batches.recover({})

    def install(self, text: str, lazy: bool = False) -> Batch:
        source = self.parse(text, lazy)
        return self._sparing(self._batches.install, source)

    def uninstall(self, batch: str) -> Commit:
        self.clock.tick_to_write()
        return self._sparing(self._batches.uninstall, batch)

    def encode(self, rows: Rows | Integers, onto: ZSet | None = None) -> ZSet:
        """Check rows ahead of their `load`. That is outside the transaction, so a generator may use this space."""
        try:
            return self.graph.encode(rows, onto)
        except EXHAUSTION as error:
            self.graph.hasten_sweep()
            raise refusal(error, self.graph) from None

    def load(self, relation: str, rows: Rows | ZSet, source: str, confidence: float) -> Commit:
        relation, source, cost = check_name(relation), check_label(source, "source"), to_cost(confidence)
        self.transactions.tidy()
        encoded = rows if isinstance(rows, ZSet) else self.encode(rows)

        def write() -> list[Arrangement]:
            if encoded.count and (table := self.catalog.resolve(relation, encoded.arity, True)):
                self.graph.load(table, encoded, source, cost)
            if not self.subscriptions.feeds:  # for whose sake alone this could run again
                encoded.clear()
            return self.graph.propagate()

        self.clock.tick_to_write()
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
            self.graph.apply(changes, agent, source, self.catalog.resolve)
            return self.graph.propagate()

        self.clock.tick_to_write()
        if only_if is not None or unless is not None or bind is not None:
            self._guard(only_if, unless, bind)
        return self._sparing(self.transactions.prepare, write)

    def edit(self, edits: Sequence[Edit], witness: Witness) -> Commit:
        """A transaction of several sources, at the time that the caller has read from the clock."""
        return self._sparing(self.transactions.prepare, partial(self._edit, edits, witness))

    def absorb(self, write: Callable[[], object], batches: dict[int, Source] | None = None) -> Commit:
        """A transaction of whatever facts `write` puts in the graph. With `batches`, see `Batches.restore`."""
        if batches is not None:
            return self._sparing(self._batches.restore, batches, write)
        return self._sparing(self.transactions.prepare, partial(self.graph.change, (), (), write))

    def erase(self, edits: Sequence[Edit], witness: Witness) -> Commit:
        """As `edit`, but no rule can refuse it. Call `commit` before anything else."""

        def write() -> list[Arrangement]:
            self.graph.budget.enforced = False
            self._apply(edits)
            self.graph.budget.relax()
            witness(changed := self.graph.propagate())
            return changed

        commit = self.force(write, lambda _: True)
        self.transactions.erasing = True
        return commit

    def commit(self) -> None:
        erasing = self.transactions.erasing
        self.transactions.commit()
        if erasing:
            self.purge()

    def abandon(self) -> None:
        """For a sole user, after a call has failed: leave the space as its last commit did."""
        if self.transactions.publishing:  # which some feeds may have missed
            for feed in self.subscriptions.feeds:
                feed.fall_behind()
        if self.graph.busy:
            self._readers.clear()
        self.transactions.abandon()

    def purge(self) -> None:
        """Leave no trace, in memory or on disk, of what the space no longer holds."""
        self.subscriptions.restart_waiting()
        self.transactions.follower = None
        self.transactions.faults.clear()
        self._goals.clear()
        self._readers.clear()
        self.graph.purge()
        self._batches.resume_prelude()
        self.transactions.log.scrub(self._checkpoints.take)

    def suppose(
        self, rules: str | None, edits: Callable[[], Sequence[Edit]], witness: Witness, read: Callable[[], Result]
    ) -> tuple[Result, Sequence[Fault]]:
        """What `read` makes of the space with these rules and edits, all at one time, and their faults."""
        source = None if rules is None else self.parse(rules, False)
        self.clock.read()
        self.transactions.supposing = True
        try:
            return self.transactions.suppose(partial(self._edit, edits(), witness, source), read)
        finally:
            self.transactions.supposing = False

    def query(self, goal: str, bind: Bind | None, viewpoint: Viewpoint = PRESENT, keep: bool = True) -> Reading:
        """Without `keep`, the rows are only counted."""
        compiled = self._goals.compile(goal, bind)
        self.clock.tick(compiled.timed or compiled.query is None or viewpoint is not PRESENT)
        return self._read(compiled, bind, viewpoint, keep)

    def look_up(self, goal: str, bind: Bind | None = None, most: int = 0) -> ZSet:
        """The rows of a goal, or any `most` of them and perhaps some more, at the time that the clock last showed."""
        rows: ZSet = self._read(self._goals.compile(goal, bind, most), bind, PRESENT, True).rows
        return rows

    @contextmanager
    def reading(self, names: Iterable[str], viewpoint: Viewpoint) -> Iterator[Reader]:
        """For any number of questions about these relations and those beneath them."""
        self.clock.tick(needed=True)
        self.transactions.tidy()
        self._batches.check_readable(names)
        with self._readers.open(viewpoint) as reader:
            yield reader

    def check_readable(self, names: Iterable[str]) -> None:
        self._batches.check_readable(names)

    def unstored(self) -> set[str]:
        """The relations whose arrangements may lack rows: the lazy ones, and those that rest on a suspended batch."""
        return {*self._batches.demand.lazy_relations(), *self._batches.unreadable()}

    def batches(self) -> list[Batch]:
        return self._batches.all()

    def relations(self) -> dict[str, int]:
        return self.catalog.relations()

    def facts(self) -> int:
        """The number of base facts."""
        written = self.catalog.written.items()
        return self.graph.count_facts([table for name, table in written if self.catalog.prelude.is_counted(name)])

    def explain(self) -> Explanation:
        return self.graph.explain()

    def status(self) -> dict[str, Any]:
        return status(self.graph, self.transactions, self._batches, self.subscriptions)

    def maintain(self) -> None:
        """Let the log take a checkpoint, if one is due. Call this after a commit, once its replies are out."""
        self.transactions.log.maintain(self._checkpoints.rows, self._checkpoints.take)

    def checkpoint(self) -> Record:
        return self._checkpoints.take()

    def recover(self, records: Iterable[Record]) -> None:
        """Bring a new space to the state that a checkpoint and the records after it describe."""
        self._checkpoints.recover(records, self.clock)

    def close(self) -> None:
        """Close the log and make the space unusable, so that its memory is freed with the last reference to it."""
        self.transactions.log.close()
        self.transactions.follower = None
        self._readers.clear()
        self.graph.close()
        self.clock.close()

    def is_busy(self) -> bool:
        """Whether a request is under way, as it is for a progress callback or a signal handler."""
        return self.graph.busy

    def suspended(self) -> list[str]:
        """The ids of the suspended batches."""
        return list(map(batch_id, self._batches.suspended))

    def force(self, write: Write, is_epoch: IsEpoch) -> Commit:
        """Prepare a transaction, ending the subscriptions and suspending the batches that run away in it."""
        while True:
            try:
                return self.transactions.prepare(write, is_epoch=is_epoch)
            except LimitError as error:
                if not self.subscriptions.end_running(error):
                    if not self._batches.suspend(error):
                        raise
                    self.subscriptions.restart_unreadable()

    def _sparing(self, write: Callable[..., Result], *arguments: object) -> Result:
        """A subscription whose goal runs past a budget is ended, rather than the write being refused."""
        while True:
            try:
                return write(*arguments)
            except LimitError as error:
                if not self.subscriptions.end_running(error):
                    raise

    def parse(self, text: str, lazy: bool) -> Source:
        """A batch that is about to be added."""
        source = self._batches.parse(text, bool(lazy), checked=True)
        self.transactions.tidy()
        reads = (name for unit in source.units for name in unit.reads)
        self.clock.tick_to_write(self._batches.demand.is_timed(reads))
        return source

    def _edit(self, edits: Sequence[Edit], witness: Witness, source: Source | None = None) -> list[Arrangement]:
        if source:
            changed = self._batches.add(source, partial(self._apply, edits))
        else:
            self._apply(edits)
            changed = self.graph.propagate()
        witness(changed)
        return changed

    def _apply(self, edits: Sequence[Edit]) -> None:
        for changes, asserter, own, trusted in edits:
            resolve = self.catalog.resolve_any if trusted else self.catalog.resolve
            self.graph.apply(changes, asserter, asserter if own else None, resolve)

    def _guard(self, only_if: str | None, unless: str | None, bind: Bind | None) -> None:
        guards = [(text, wanted) for text, wanted in ((only_if, True), (unless, False)) if text is not None]
        if not guards:
            raise UsageError("`bind` has no goal to apply to", "pass `only_if` or `unless`")
        compiled = self._goals.compile_all([text for text, _ in guards], bind)
        self.clock.tick(any(goal.timed or goal.query is None for goal, _ in compiled))
        for (goal, own), (text, wanted) in zip(compiled, guards, strict=True):
            rows: ZSet = self._read(goal, own, PRESENT, True).rows
            if bool(rows.count) != wanted:
                cause = f"the guard `{brief(text)}` has {'no answer' if wanted else 'an answer'}"
                shown = rows.rows(0, conflicts.ROWS_KEPT)
                raise conflicts.conflict(
                    cause, "read the space again, and decide anew", goal.columns, shown, rows.count
                )

    def _read(self, goal: Goal, bind: Bind | None, viewpoint: Viewpoint, keep: bool) -> Reading:
        self.transactions.tidy()
        if self._batches.suspended:
            self._batches.check_readable(goal.names)
        values = bind.values() if bind else ()
        if goal.query and viewpoint is PRESENT:
            try:
                rows = goal.query.run(self.graph, values, keep)
            except EXHAUSTION as error:
                raise refusal(error, self.graph) from None
            return Reading(goal.columns, rows, self.transactions.epoch, goal.warnings, self.graph.faults())
        with self._readers.open(viewpoint) as reader:
            rows, warnings = reader.ask(goal.question, values, keep), (*goal.warnings, *reader.warnings(goal.names))
            return Reading(goal.columns, rows, self.transactions.epoch, warnings, list(reader.slices.faults.values()))
