"""The plans of a circuit, and of a goal."""

from collections.abc import Iterable, Mapping, Sequence

from lemmalog.dataflow.assembler import Assembler, Label
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.collector import Collector
from lemmalog.dataflow.kernels.engine import Engine
from lemmalog.dataflow.kernels.exchange import Post
from lemmalog.dataflow.kernels.execution import Meter
from lemmalog.dataflow.kernels.plan import Plan
from lemmalog.dataflow.kernels.symbols import Symbols
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.dataflow.planner import Move, Source, order
from lemmalog.dataflow.statistics import Statistics
from lemmalog.dataflow.timing import EARLIER, LATER, is_timer
from lemmalog.language.syntax import Aggregate, Relation, Rule, Term, Variable, terms_of, variables
from lemmalog.values import Value


def parameters_of(rule: Rule) -> tuple[Term, ...]:
    return (EARLIER, LATER) if is_timer(rule) else ()


def has_repeats(goal: Rule, given: Iterable[Term]) -> bool:
    """Whether several solutions of a goal can give one row."""
    return not {*goal.head.terms, *given} >= set(variables(terms_of(goal.positives)))


class CircuitPlanner:
    """Called by a circuit whenever it needs a plan. It keeps the meters of every plan that it has made."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self.meters: dict[tuple[str, tuple[Label, ...]], list[Meter]] = {}

    def __call__(self, circuit: Circuit, seed: int) -> Plan:
        return self._assemble(circuit, seed, self._order(circuit, seed), None)

    def _order(self, circuit: Circuit, seed: int) -> list[Move]:
        rule, count = circuit.rule, len(circuit.atoms)
        sources = [
            Source(atom, table, after=seed > count or position < seed < count, recursive=position >= circuit.external)
            for position, (atom, table) in enumerate(zip(circuit.atoms, circuit.arrangements, strict=True))
        ]
        start = [*sources, Source(rule.head, circuit.head, weighed=False), None][seed]
        return order(sources, rule.comparisons, Statistics(self._symbols), start, parameters_of(rule), scan=True)

    def _assemble(self, circuit: Circuit, seed: int, moves: Sequence[Move], post: Post | None) -> Plan:
        rule, count = circuit.rule, len(circuit.atoms)
        if seed < count:
            title = f"for a change of {circuit.atoms[seed]}"
        else:
            title = "for the derivations of a withdrawn row" if seed == count else "for the whole body"
        head = [part for term in rule.head.terms for part in (term.terms if isinstance(term, Aggregate) else [term])]
        assembler = Assembler(moves, head, circuit.sink, parameters_of(rule), post)
        labels, steps = zip(*assembler.steps, strict=True)
        for step, meter in zip(steps, self.meters.setdefault((title, labels), [s.meter for s in steps]), strict=True):
            step.meter = meter
        return assembler.plan


class Query:
    """A goal in normal form with its plan, which is made again when the sizes drift."""

    def __init__(
        self, goal: Rule, given: Sequence[Variable], tables: Mapping[Relation, Arrangement], symbols: Symbols, most: int
    ) -> None:
        """Unless `most` is 0, any so many rows will do."""
        self._goal, self._most = goal, most
        self._given: Sequence[Term] = given
        self._symbols = symbols
        self._sources = [Source(atom, tables[atom.relation]) for atom in goal.atoms]
        self._premises = [tables[atom.relation] for atom in goal.positives]
        self._plan_anew()

    def run(self, engine: Engine, parameters: Iterable[Value], keep: bool) -> ZSet | int:
        """The rows if they are to be kept, or else their number."""
        if len(self._premises) > 1 and self._version != self._current_version():
            self._plan_anew()
        return engine.read(self._goal.text, self._plan, self._collector, parameters, self._premises, keep)

    def _current_version(self) -> int:
        return sum(table.size_version() for table in self._premises)

    def _plan_anew(self) -> None:
        version = self._current_version()
        self._adopt(order(self._sources, self._goal.comparisons, Statistics(self._symbols), given=self._given))
        self._version = version

    def _adopt(self, moves: Sequence[Move]) -> None:
        self._collector, self._plan = assemble_goal(self._goal, self._given, self._most, moves, None)


def assemble_goal(
    goal: Rule, given: Sequence[Term], most: int, moves: Sequence[Move], post: Post | None
) -> tuple[Collector, Plan]:
    collector = Collector(len(goal.head.terms), has_repeats(goal, given), most)
    return collector, Assembler(moves, goal.head.terms, collector, given, post).plan
