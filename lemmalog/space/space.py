"""Every operation on a space, defined once. A write only prepares its transaction; the caller commits it."""

import reprlib
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from lemmalog.dataflow.explain import explain
from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.costs import to_cost
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.dataflow.lowering import lower
from lemmalog.errors import UsageError
from lemmalog.language.normal import normalize
from lemmalog.language.parser import parse_program
from lemmalog.language.syntax import NOW, Constant, Relation, Rule
from lemmalog.limits import Limits
from lemmalog.results import Batch, Commit, Explanation, Fault
from lemmalog.rows import Integers, Rows
from lemmalog.space.budgets import EXHAUSTION, refusal
from lemmalog.space.catalog import Catalog, check_name
from lemmalog.space.clock import Clock
from lemmalog.space.goals import Bind, Goal, Goals
from lemmalog.space.subscriptions import Subscriptions
from lemmalog.space.transactions import Transactions
from lemmalog.values import Row, check_label


@dataclass
class _Installed:
    """A batch. The source of its facts is its epoch, which no agent's text can equal."""

    batch: Batch
    rules: list[Rule]
    lowered: list[Rule]
    facts: list[tuple[str, Row]]


class Reading(NamedTuple):
    """An answer that is still encoded."""

    goal: Goal
    rows: ZSet
    epoch: int
    faults: Sequence[Fault]


class Space:
    """Not thread-safe."""

    def __init__(
        self,
        limits: Limits,
        epoch: int = 0,
        clock: Callable[[], float] = time.time,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        graph = self._graph = Graph(limits)
        # Even a function that does nothing lets the process's other threads run during long work.
        graph.budget.progress = progress or (lambda steps: None)
        self._catalog = Catalog(graph)
        self._goals = Goals(graph, self._catalog)
        self._batches: dict[str, _Installed] = {}
        self.transactions = Transactions(graph, self._catalog, epoch)
        self.clock = Clock(graph, self.transactions, clock)
        self.subscriptions = Subscriptions(graph, self._catalog, self.transactions, self.clock)

    def install(self, text: str) -> Batch:
        clauses = parse_program(text)
        self._catalog.program.check(clauses, self._catalog.arity)
        rules = [clause for clause in clauses if not clause.is_fact]
        lowered = [part for rule in rules for part in lower(normalize(rule))]
        facts = [(clause.head.name, _values(clause)) for clause in clauses if clause.is_fact]
        self.clock.tick(any(atom.relation == NOW for rule in rules for atom in rule.atoms))
        epoch = self.transactions.epoch + 1
        batch = Batch(f"b{epoch}", text, epoch, [], [])

        def write() -> None:
            self._catalog.add(rules)
            self._graph.apply([(*fact, 1) for fact in facts], epoch, None, self._catalog.resolve)
            self._set_batches(self._batches | {batch.id: _Installed(batch, rules, lowered, facts)})

        faults = self.transactions.prepare(partial(self._graph.change, lowered, (), write), added=lowered).faults
        return replace(batch, warnings=list(self._catalog.warnings(rules)), faults=faults)

    def uninstall(self, batch: str) -> Commit:
        installed = self._batches.get(batch) if isinstance(batch, str) else None
        if installed is None:
            raise UsageError(f"there is no batch {reprlib.repr(batch)}", "`batches` lists those that are installed")
        dropped: set[str] = set()

        def stored(name: str, arity: int, asserting: bool) -> Arrangement | None:
            return self._graph.tables.get(Relation(name, arity))

        def write() -> None:
            self._catalog.remove(installed.rules)
            self._graph.apply([(*fact, -1) for fact in installed.facts], "", installed.batch.epoch, stored)
            self._set_batches({name: other for name, other in self._batches.items() if other is not installed})

        def change() -> list[Arrangement]:
            changed = self._graph.change((), installed.lowered, write)
            names = {*(rule.head.name for rule in installed.rules), *(name for name, _ in installed.facts)}
            dropped.update(self._catalog.forget_empty(names))
            return changed

        self.clock.tick()
        return self.transactions.prepare(change, removed=installed.lowered, dropped=dropped)

    def load(self, relation: str, rows: Rows | Integers, source: str, confidence: float) -> Commit:
        relation, source, cost = check_name(relation), check_label(source, "source"), to_cost(confidence)

        def write() -> list[Arrangement]:
            if encoded.count and (table := self._catalog.resolve(relation, encoded.arity, True)):
                self._graph.load(table, encoded, source, cost)
            return self._graph.propagate()

        # The rows are read before the transaction begins, since a generator of them may use this space.
        self.transactions.loads += 1
        try:
            encoded = self._graph.encode(rows)
            self.clock.tick()
            return self.transactions.prepare(write)
        except EXHAUSTION as error:
            raise refusal(error, self._graph) from None
        finally:
            self.transactions.loads -= 1

    def apply(self, changes: Iterable[Any], source: str | None, agent: str) -> Commit:
        if source is not None:
            source = agent = check_label(source, "source")

        def write() -> list[Arrangement]:
            self._graph.apply(changes, agent, source, self._catalog.resolve)
            return self._graph.propagate()

        self.clock.tick()
        return self.transactions.prepare(write)

    def query(self, goal: str, bind: Bind | None) -> Reading:
        compiled = self._goals.compile(goal, bind)
        rows = self._read(compiled, bind, True)
        return Reading(compiled, rows, self.transactions.epoch, self._graph.faults())

    def count(self, goal: str, bind: Bind | None) -> int:
        count: int = self._read(self._goals.compile(goal, bind), bind, False)
        return count

    def batches(self) -> list[Batch]:
        return [replace(installed.batch) for installed in self._batches.values()]

    def relations(self) -> dict[str, int]:
        return self._catalog.relations()

    def facts(self) -> int:
        """The number of base facts."""
        return sum(table.facts() for table in self._catalog.written.values())

    def explain(self) -> Explanation:
        return explain(self._graph)

    def close(self) -> None:
        """Make the space unusable, so that its memory is freed with the last reference to it."""
        self._graph.close()

    def _read(self, goal: Goal, bind: Bind | None, keep: bool) -> Any:
        self.transactions.tidy()
        self.clock.catch_up(goal.timed)
        try:
            return goal.query.run(self._graph, bind.values() if bind else (), keep)
        except EXHAUSTION as error:
            raise refusal(error, self._graph) from None

    def _set_batches(self, batches: dict[str, _Installed]) -> None:
        self._graph.run.undos.append(partial(setattr, self, "_batches", self._batches))
        self._batches = batches


def _values(fact: Rule) -> Row:
    return tuple(term.value for term in fact.head.terms if isinstance(term, Constant))
