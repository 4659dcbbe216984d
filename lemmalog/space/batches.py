"""The batches of rules in a space: installing, uninstalling, and suspending one that cannot be refused.

A tick of the clock and a recovery must go through. If a rule runs away there, its batch is taken out of the graph,
and reading whatever depends on it is an error until it is uninstalled. A restart tries it again.
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.lowering import lower
from lemmalog.errors import LimitError, UsageError
from lemmalog.language.normal import normalize
from lemmalog.language.parser import parse_program
from lemmalog.language.syntax import NOW, Constant, Relation, Rule
from lemmalog.results import Batch, Commit
from lemmalog.space.catalog import Catalog
from lemmalog.space.transactions import Transactions
from lemmalog.values import Row


@dataclass
class Source:
    """The text of a batch, and what it says."""

    text: str
    rules: list[Rule]
    lowered: list[Rule]
    facts: list[tuple[str, Row]]

    @classmethod
    def parse(cls, text: str, catalog: Catalog | None = None) -> Source:
        """With a catalog, the batch is checked against it."""
        clauses = parse_program(text)
        if catalog:
            catalog.program.check(clauses, catalog.arity)
        rules = [clause for clause in clauses if not clause.is_fact]
        facts = [
            (clause.head.name, tuple(term.value for term in clause.head.terms if isinstance(term, Constant)))
            for clause in clauses
            if clause.is_fact
        ]
        return cls(text, rules, [part for rule in rules for part in lower(normalize(rule))], facts)

    def is_timed(self) -> bool:
        return any(atom.relation == NOW for rule in self.rules for atom in rule.atoms)


def batch_id(epoch: int) -> str:
    return f"b{epoch}"


class Batches:
    """A batch is known by the epoch that installed it. That is also the source of its facts: no agent is a number."""

    def __init__(self, graph: Graph, catalog: Catalog, transactions: Transactions) -> None:
        self._graph = graph
        self._catalog = catalog
        self._transactions = transactions
        self.sources: dict[int, Source] = {}
        self.suspended: dict[int, str] = {}
        """Why each suspended batch ran away."""
        self._unreadable: dict[str, int] = {}
        self._unreadable_version = -1

    def all(self) -> list[Batch]:
        return [Batch(batch_id(epoch), source.text, epoch, [], []) for epoch, source in sorted(self.sources.items())]

    def install(self, source: Source) -> Batch:
        epoch = self._transactions.epoch + 1

        def write() -> None:
            self._catalog.add(source.rules)
            self._graph.apply([(*fact, 1) for fact in source.facts], epoch, None, self._catalog.resolve)
            self._graph.run.undos.append(partial(self.sources.pop, epoch))
            self.sources[epoch] = source

        change = partial(self._graph.change, source.lowered, (), write)
        faults = self._transactions.prepare(change, installed=[(epoch, source.text)]).faults
        return Batch(batch_id(epoch), source.text, epoch, list(self._catalog.warnings(source.rules)), faults)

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
            changed = self._graph.change((), () if epoch in self.suspended else source.lowered, write)
            names = {*(rule.head.name for rule in source.rules), *(name for name, _ in source.facts)}
            dropped.extend(sorted(self._catalog.forget_empty(names)))
            return changed

        return self._transactions.prepare(change, uninstalled=[(epoch, source.text)], dropped=dropped)

    def recover(self, texts: Mapping[int, str]) -> None:
        """Put stored batches back, whose facts are back already. They go in together, as they last stood."""
        self.sources = {epoch: Source.parse(text) for epoch, text in texts.items()}
        self._transactions.rebuild(
            partial(self._catalog.add, [r for each in self.sources.values() for r in each.rules])
        )
        while True:
            active = (source for epoch, source in self.sources.items() if epoch not in self.suspended)
            try:
                return self._transactions.change_rules([rule for source in active for rule in source.lowered], ())
            except LimitError as error:
                if not self._blame(error):  # no rule has started, so the facts alone fill the space
                    self.suspended |= dict.fromkeys(self.sources.keys() - self.suspended.keys(), error.cause)

    def suspend(self, error: LimitError) -> bool:
        """Take out the batches of the rule that the graph has just stopped. Returns whether there are any."""
        self._transactions.commit()
        blamed = self._blame(error)
        self._transactions.change_rules((), [rule for epoch in blamed for rule in self.sources[epoch].lowered])
        return bool(blamed)

    def check_readable(self, names: Iterable[str]) -> None:
        """Refuse to read a relation that depends on a suspended batch."""
        if self._unreadable_version != self._catalog.version:
            self._unreadable_version = self._catalog.version
            heads = {epoch: [rule.head.name for rule in self.sources[epoch].rules] for epoch in self.suspended}
            self._unreadable = {name: e for e, own in heads.items() for name in self._catalog.program.dependents(own)}
        for name in names:
            if (epoch := self._unreadable.get(name)) is not None:
                cause = f"`{name}` depends on the suspended batch {batch_id(epoch)}: {self.suspended[epoch]}"
                raise LimitError(cause, "uninstall the batch, or restart with a higher limit")

    def _blame(self, error: LimitError) -> list[int]:
        running = self._graph.running()
        active = ((epoch, source) for epoch, source in self.sources.items() if epoch not in self.suspended)
        blamed = [epoch for epoch, source in active if any(rule.text == running for rule in source.lowered)]
        self.suspended |= dict.fromkeys(blamed, error.cause)
        self._catalog.version += 1
        return blamed
