"""Decides which rules are in the graph. A lazy rule is, only while an eager one or a subscription depends on it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.language.components import components
from lemmalog.language.syntax import NOW, Rule
from lemmalog.space.catalog import Catalog
from lemmalog.space.sources import Unit


class Demand:
    def __init__(self, graph: Graph, catalog: Catalog) -> None:
        self._graph, self._catalog = graph, catalog
        self._reads: Counter[str] = Counter()
        self._lazy: dict[str, list[Unit]] = {}
        self._held: set[str] = set()
        self.virtual: frozenset[str] = frozenset()
        """The relations with rules that are not in the graph."""

    def change(
        self, units: Sequence[Unit], adding: bool, write: Callable[[], object] | None = None
    ) -> list[Arrangement]:
        """As `Graph.change`."""
        before = self._held_rules()
        self._count(units, adding)
        self._graph.run.undos.append(partial(self._count, units, not adding))
        moved = (self._held_rules() - before) if adding else (before - self._held_rules())
        rules = [*(rule for unit in units if not unit.lazy for rule in unit.lowered), *moved.elements()]
        return self._graph.change(rules, (), write) if adding else self._graph.change((), rules, write)

    def lazy_relations(self) -> Iterable[str]:
        return self._lazy.keys()

    def is_timed(self, names: Iterable[str]) -> bool:
        """Whether one of these relations is `now`, or reads it through lazy rules."""
        return NOW.name in self._reached(names)

    def _reached(self, names: Iterable[str]) -> set[str]:
        def reads(name: str) -> Iterable[str]:
            return (read for unit in self._lazy.get(name, ()) for read in unit.reads)

        return {name for component in components(names, reads) for name in component}

    def _held_rules(self) -> Counter[Rule]:
        return Counter(rule for name in sorted(self._held) for unit in self._lazy[name] for rule in unit.lowered)

    def _count(self, units: Sequence[Unit], adding: bool) -> None:
        for unit in units:
            if not unit.lazy:
                for name in unit.reads:
                    self._reads[name] += 1 if adding else -1
                    if not self._reads[name]:
                        del self._reads[name]
            elif adding:
                self._lazy.setdefault(unit.head, []).append(unit)
            else:
                self._lazy[unit.head].remove(unit)
                if not self._lazy[unit.head]:
                    del self._lazy[unit.head]
        self._held = self._lazy.keys() & self._reached(name for name in self._lazy if name in self._reads)
        if (virtual := frozenset(self._lazy.keys() - self._held)) != self.virtual:
            self.virtual = virtual
            self._catalog.version += 1
