"""Reads that the graph cannot serve from what it holds: of lazy relations, and of a space as it was at another time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from lemmalog.dataflow.closures import Closures
from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.lowering import lower
from lemmalog.dataflow.slices import Question, Slices
from lemmalog.language.inline import inline
from lemmalog.language.normal import normalize
from lemmalog.language.syntax import NOW, Atom, Relation, Rule, Variable
from lemmalog.space.batches import Batches
from lemmalog.space.budgets import EXHAUSTION, refusal
from lemmalog.space.catalog import Catalog
from lemmalog.space.prelude import KNOWN_AT, STORED
from lemmalog.times import check_time
from lemmalog.values import Value

_MOST_GOALS = 256  # whose rules a reader keeps


class Viewpoint(NamedTuple):
    """The time that `now` stands for, and the time up to which what was recorded counts. None is the present."""

    valid_at: int | None = None
    known_at: int | None = None


PRESENT = Viewpoint()


def viewpoint(valid_at: object, known_at: object) -> Viewpoint:
    if valid_at is None and known_at is None:
        return PRESENT
    return Viewpoint(check_time(valid_at, "valid_at"), check_time(known_at, "known_at"))


class Reader:
    """Holds for one version of the catalog, and for the viewpoints that set the same times."""

    def __init__(self, graph: Graph, catalog: Catalog, batches: Batches, viewpoint: Viewpoint) -> None:
        self._graph, self._catalog, self._batches = graph, catalog, batches
        self.version = catalog.version
        self.past = catalog.prelude.past if viewpoint.known_at is not None else {}
        self._own_clock, self._is_past = viewpoint.valid_at is not None, viewpoint != PRESENT
        shifted = catalog.program.dependents([*self.past, *[NOW.name] * self._own_clock])
        self._shifted = shifted - {NOW.name, *catalog.prelude.inlined}
        self.virtual = self._shifted | batches.demand.virtual
        """The relations whose arrangements, if they have any, do not have the answers."""
        self._rules: defaultdict[str, list[Rule]] = defaultdict(list)
        self._lowered: set[str] = set()
        self.notes: dict[Any, Any] = {}
        """For its users to keep their questions in, for as long as the answers' rules stay the same."""
        self._copied: dict[Relation, Arrangement] = {}
        self.slices = Slices(graph, self._rules_for, self._stored, (NOW.name, KNOWN_AT), self._copied)

    def ask(self, question: Question, values: Iterable[Value] = (), keep: bool = True) -> Any:
        """The rows if they are to be kept, or else their number."""
        return self.slices.ask(question, values, keep)

    def expect(self, name: str) -> None:
        """Let questions name the helpers of a relation's rules."""
        self._rules_for(name)

    def warnings(self, names: Iterable[str]) -> list[str]:
        """For a read of another time: the inputs that are read as they are today."""
        if not self._is_past:
            return []
        prelude = self._catalog.prelude
        inputs = self._catalog.program.dependencies(names) & self._catalog.written.keys()
        timeless = sorted(inputs - prelude.past.keys() - prelude.settings)
        return [f"`{name}` keeps no history, so its facts are those of today" for name in timeless]

    def _rules_for(self, name: str) -> Sequence[Rule]:
        if name in self.virtual and name not in self._lowered:
            self._lowered.add(name)
            written = (normalize(inline(rule, self._catalog.prelude.inlined)) for rule in self._definition(name))
            lowered = dict.fromkeys(part for rule in written for part in lower(rule, timers=False))
            for part in Closures().change(list(lowered), ())[0]:
                if part not in self._rules[part.head.name]:
                    self._rules[part.head.name].append(part)
        return self._rules.get(name, ())

    def _definition(self, name: str) -> Iterator[Rule]:
        if name in self.past:
            yield from self.past[name]
            return
        head = Atom(name, tuple(Variable(f"X{column}") for column in range(self._catalog.arity(name) or 0)))
        yield from self._catalog.program.rules_for(name)
        if table := self._catalog.written.get(name):
            # Unless the time differs, what the eager rules have derived there is as good as the facts.
            facts = replace(head, name=f"facts of {name}" if name in self._shifted else STORED + name)
            if name in self._shifted:
                self._copied[facts.relation] = table
            yield Rule(head, (facts,), (), "")

    def _stored(self, relation: Relation) -> Arrangement | None:
        if relation.name == KNOWN_AT or (relation == NOW and self._own_clock):
            return None
        own = Relation(relation.name.removeprefix(STORED), relation.arity)
        return self._graph.tables.get(own if own.name in self.virtual else relation)


class Readers:
    def __init__(self, graph: Graph, catalog: Catalog, batches: Batches) -> None:
        self._graph, self._catalog, self._batches = graph, catalog, batches
        self._readers: dict[tuple[bool, bool], Reader] = {}

    @contextmanager
    def open(self, viewpoint: Viewpoint) -> Iterator[Reader]:
        """The space must not change until the block ends."""
        key = viewpoint.valid_at is None, viewpoint.known_at is None
        reader = old = self._readers.get(key)
        if reader is None or reader.version != self._catalog.version or reader.slices.goals > _MOST_GOALS:
            reader = self._readers[key] = Reader(self._graph, self._catalog, self._batches, viewpoint)
        values = {name: at for name, at in zip((NOW.name, KNOWN_AT), viewpoint, strict=True) if at is not None}
        reader.slices.open(values)
        self._graph.busy = True
        try:
            yield reader
        except BaseException as error:
            self._readers.pop(key, None)  # it may have been stopped between making rules and installing them
            if isinstance(error, EXHAUSTION):
                raise refusal(error, reader.slices.graph) from None
            raise
        finally:
            self._graph.busy = self._graph.budget.enforced = False
            reader.slices.close()
            for unused in {old, reader} - {self._readers.get(key)}:  # only now, so that its indexes could be taken over
                if unused:
                    unused.slices.graph.close()

    def clear(self) -> None:
        while self._readers:
            self._readers.popitem()[1].slices.graph.close()
