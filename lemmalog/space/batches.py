"""The batches of rules in a space: installing, uninstalling, and suspending one that cannot be refused.

A tick of the clock, an erasure and a recovery must go through. If a rule runs away there, its batch is taken out of the
graph, and reading whatever depends on it is an error until it is uninstalled. A restart tries it again.
"""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.lowering import is_helper
from lemmalog.errors import LimitError, UsageError
from lemmalog.language.syntax import Relation
from lemmalog.results import Batch, Commit
from lemmalog.space.catalog import Catalog
from lemmalog.space.demand import Demand
from lemmalog.space.sources import Source, Unit
from lemmalog.space.transactions import Transactions

PRELUDE = 0
"""Stands for an epoch, where the prelude counts as a batch."""


def batch_id(epoch: int) -> str:
    return "prelude" if epoch == PRELUDE else f"b{epoch}"


class Batches:
    """A batch is known by the epoch that installed it. That is also the source of its facts: no agent is a number."""

    def __init__(self, graph: Graph, catalog: Catalog, transactions: Transactions) -> None:
        self._graph = graph
        self._catalog = catalog
        self._transactions = transactions
        self.demand = Demand(graph, catalog)
        self.sources: dict[int, Source] = {}
        self.suspended: dict[int, str] = {}
        """Why each suspended batch ran away."""
        self._unreadable: dict[str, int] = {}
        self._unreadable_version = -1

    def all(self) -> list[Batch]:
        return [Batch(batch_id(e), source.text, e, [], [], source.lazy) for e, source in sorted(self.sources.items())]

    def with_prelude(self) -> dict[int, Source]:
        return self.sources | ({PRELUDE: self._catalog.prelude.source} if self._catalog.prelude.source else {})

    def parse(self, text: str, lazy: bool, checked: bool = False) -> Source:
        return Source.parse(text, lazy, self._catalog.prelude.inlined, self._catalog.check if checked else None)

    def install(self, source: Source) -> Batch:
        epoch = self._transactions.epoch + 1
        installed = [(epoch, source.text, source.lazy)]
        derived = 0

        def write() -> list[Arrangement]:
            nonlocal derived
            changed, is_private = self.add(source), self._catalog.prelude.is_private
            derived = sum(t.growth() for t in changed if not (is_helper(t.relation) or is_private(t.relation.name)))
            return changed

        faults = self._transactions.prepare(write, installed=installed).faults
        warnings = list(self._catalog.warnings(source.rules))
        return Batch(batch_id(epoch), source.text, epoch, warnings, faults, source.lazy, derived)

    def add(self, source: Source, also: Callable[[], object] | None = None) -> list[Arrangement]:
        """The whole of a transaction that installs a batch, and may `also` write facts."""
        epoch = self._transactions.epoch + 1

        def write() -> None:
            self._catalog.add(source.rules)
            self._graph.apply([(*fact, 1) for fact in source.facts], epoch, None, self._catalog.resolve)
            self._graph.run.undos.append(partial(self.sources.pop, epoch))
            self.sources[epoch] = source
            if also:
                also()

        return self.demand.change(source.units, True, write)

    def restore(self, sources: Mapping[int, Source], also: Callable[[], object]) -> Commit:
        """Install batches under their old numbers in a space that has none. `also` writes the facts, theirs too.

        The epoch jumps to the highest number, so that no later batch gets the same. As in a recovery, a broken
        integrity rule does not stand in the way.
        """
        transactions, rules = self._transactions, [rule for source in sources.values() for rule in source.rules]
        self._catalog.check(rules)

        def write() -> None:
            self._catalog.add(rules)
            self._graph.run.undos.append(self.sources.clear)
            self._graph.run.undos.append(partial(setattr, transactions, "epoch", transactions.epoch))
            self.sources.update(sources)
            transactions.epoch = max(transactions.epoch, max(sources, default=0) - 1)
            also()

        units = [unit for source in sources.values() for unit in source.units]
        installed = [(epoch, source.text, source.lazy) for epoch, source in sources.items()]
        change = partial(self.demand.change, units, True, write)
        return transactions.prepare(change, installed=installed, is_epoch=lambda _: True)

    def uninstall(self, batch: object) -> Commit:
        epoch = next((epoch for epoch in self.sources if batch_id(epoch) == batch), None)
        if epoch is None:
            raise UsageError(f"there is no batch {reprlib.repr(batch)}", "`batches` lists those that are installed")
        source, dropped = self.sources[epoch], list[str]()

        def stored(name: str, arity: int, asserting: bool) -> Arrangement | None:
            return self._graph.tables.get(Relation(name, arity))

        def write() -> None:
            self._catalog.remove(source.rules)
            self._graph.apply([(*fact, -1) for fact in source.facts], "", epoch, stored)
            self._graph.run.undos.append(partial(self.sources.__setitem__, epoch, self.sources.pop(epoch)))
            if epoch in self.suspended:
                self._graph.run.undos.append(partial(self.suspended.__setitem__, epoch, self.suspended.pop(epoch)))

        def change() -> list[Arrangement]:
            changed = self.demand.change(() if epoch in self.suspended else source.units, False, write)
            names = {*(rule.head.name for rule in source.rules), *(name for name, _ in source.facts)}
            dropped.extend(sorted(self._catalog.forget_empty(names)))
            return changed

        return self._transactions.prepare(change, uninstalled=[(epoch, source.text, source.lazy)], dropped=dropped)

    def hold(self, units: Sequence[Unit], adding: bool) -> None:
        """Put rules into the graph or take them out, without an epoch."""
        if units:
            self._transactions.rebuild(partial(self.demand.change, units, adding))

    def recover(self, texts: Mapping[int, tuple[str, bool]]) -> None:
        """Put the prelude and the stored batches in, whose facts are back already. They go in together."""
        self.sources = {epoch: self.parse(*stored) for epoch, stored in texts.items()}
        sources, prelude = self.with_prelude(), self._catalog.prelude

        def write() -> None:
            self._catalog.add([*prelude.inlined.values(), *(rule for each in sources.values() for rule in each.rules)])
            facts = [(*fact, 1) for fact in (prelude.source.facts if prelude.source else ())]
            self._graph.budget.enforced = False
            self._graph.apply(facts, PRELUDE, None, lambda name, arity, _: self._graph.table(Relation(name, arity)))
            self._graph.propagate()

        self._transactions.rebuild(write)
        while True:
            try:
                return self.hold(self._units(sources.keys() - self.suspended.keys()), True)
            except LimitError as error:
                if not self._blame(error):  # no rule has started, so the facts alone fill the space
                    self.suspended |= dict.fromkeys(sources.keys() - self.suspended.keys(), error.cause)

    def suspend(self, error: LimitError) -> bool:
        """Take out the batches of the rule that the graph has just stopped. Returns whether there are any."""
        self._transactions.commit()
        blamed = self._blame(error)
        self.hold(self._units(blamed), False)
        return bool(blamed)

    def resume_prelude(self) -> None:
        """Try it again, now that the space may have room. Nobody could uninstall it."""
        if PRELUDE in self.suspended:
            with suppress(LimitError):
                self.hold(self._units([PRELUDE]), True)
                del self.suspended[PRELUDE]
                self._catalog.version += 1

    def unreadable(self) -> Mapping[str, int]:
        """The relations that depend on a suspended batch, each with that batch."""
        if self._unreadable_version != self._catalog.version:
            self._unreadable_version, sources = self._catalog.version, self.with_prelude()
            heads = {epoch: [rule.head.name for rule in sources[epoch].rules] for epoch in self.suspended}
            self._unreadable = {name: e for e, own in heads.items() for name in self._catalog.program.dependents(own)}
        return self._unreadable

    def check_readable(self, names: Iterable[str]) -> None:
        for name in names:
            if (epoch := self.unreadable().get(name)) is not None:
                cause = f"`{name}` depends on the suspended batch {batch_id(epoch)}: {self.suspended[epoch]}"
                remedy = "`forget` something" if epoch == PRELUDE else "uninstall the batch"
                raise LimitError(cause, f"{remedy}, or restart with a higher limit")

    def _units(self, epochs: Iterable[int]) -> list[Unit]:
        sources = self.with_prelude()
        return [unit for epoch in sorted(epochs) for unit in sources[epoch].units]

    def _blame(self, error: LimitError) -> list[int]:
        running = self._graph.running()
        blamed = [e for e, source in self.with_prelude().items() if e not in self.suspended and source.has(running)]
        self.suspended |= dict.fromkeys(blamed, error.cause)
        self._catalog.version += 1
        return blamed
