"""The plans of a circuit, and of a goal."""

from collections.abc import Iterable, Mapping, Sequence

from lemmalog.dataflow.assembler import Assembler, Label
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.collector import Collector
from lemmalog.dataflow.kernels.engine import Engine
from lemmalog.dataflow.kernels.execution import Meter
from lemmalog.dataflow.kernels.plan import Plan
from lemmalog.dataflow.kernels.symbols import Symbols
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.dataflow.planner import Source, order
from lemmalog.dataflow.statistics import Statistics
from lemmalog.dataflow.timing import EARLIER, LATER, is_timer
from lemmalog.language.syntax import Aggregate, Relation, Rule, Term, Variable, terms_of, variables
from lemmalog.values import Value


class CircuitPlanner:
    """Called by a circuit whenever it needs a plan. It keeps the meters of every plan that it has made."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self.meters: dict[tuple[str, tuple[Label, ...]], list[Meter]] = {}

    def __call__(self, circuit: Circuit, seed: int) -> Plan:
        rule, count = circuit.rule, len(circuit.atoms)
        sources = [
            Source(atom, table, after=seed > count or position < seed < count, recursive=position >= circuit.external)
            for position, (atom, table) in enumerate(zip(circuit.atoms, circuit.arrangements, strict=True))
        ]
        if seed < count:
            title, start = f"for a change of {circuit.atoms[seed]}", sources[seed]
        elif seed == count:
            title, start = "for the derivations of a withdrawn row", Source(rule.head, circuit.head, weighed=False)
        else:
            title, start = "for the whole body", None
        given = (EARLIER, LATER) if is_timer(rule) else ()
        moves = order(sources, rule.comparisons, Statistics(self._symbols), start, given, scan=True)
        head = [part for term in rule.head.terms for part in (term.terms if isinstance(term, Aggregate) else [term])]
        assembler = Assembler(moves, head, circuit.sink, given)
        labels, steps = zip(*assembler.steps, strict=True)
        for step, meter in zip(steps, self.meters.setdefault((title, labels), [s.meter for s in steps]), strict=True):
            step.meter = meter
        return assembler.plan


class Query:
    """A goal in normal form with its plan, which is made again when the sizes drift."""

    def __init__(
        self,
        goal: Rule,
        given: Sequence[Variable],
        tables: Mapping[Relation, Arrangement],
        symbols: Symbols,
        most: int = 0,
    ) -> None:
        self._goal = goal
        self._given: Sequence[Term] = given
        self._symbols = symbols
        self._sources = [Source(atom, tables[atom.relation]) for atom in goal.atoms]
        self._premises = [tables[atom.relation] for atom in goal.positives]
        repeats = not {*goal.head.terms, *given} >= set(variables(terms_of(goal.positives)))
        self._collector = Collector(len(goal.head.terms), repeats, most)
        self._version = self._current_version()
        self._plan = self._make_plan()

    def run(self, engine: Engine, parameters: Iterable[Value], keep: bool) -> ZSet | int:
        """The rows if they are to be kept, or else their number."""
        if len(self._premises) > 1 and self._version != (version := self._current_version()):
            self._version, self._plan = version, self._make_plan()
        return engine.read(self._goal.text, self._plan, self._collector, parameters, self._premises, keep)

    def _current_version(self) -> int:
        return sum(table.size_version() for table in self._premises)

    def _make_plan(self) -> Plan:
        moves = order(self._sources, self._goal.comparisons, Statistics(self._symbols), given=self._given)
        return Assembler(moves, self._goal.head.terms, self._collector, self._given).plan
