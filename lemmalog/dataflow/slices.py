"""Answers goals over relations that the graph does not hold, by deriving just the slice that each needs.

The rules from language/magic.py run in a guest graph, which reads the host's arrangements but is unknown to them. It
is empty between reads, and keeps only its plans and their indexes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.dataflow.plans import Query
from lemmalog.language.magic import Call, Magic
from lemmalog.language.syntax import Atom, Relation, Rule, Variable
from lemmalog.results import Fault
from lemmalog.values import Row, Value


@dataclass(frozen=True, eq=False)
class Question:
    """A goal in normal form. Unless `most` is 0, any so many of its rows will do."""

    goal: Rule
    given: Sequence[Variable]
    most: int = 0


class Slices:
    """`rules_for` is as for `Magic`. `stored` finds the host's arrangement for any other relation, if there is one.

    The `parameters` are relations of one value, which each read gives anew. A relation in `copied` has the base facts
    of the arrangement that it maps to.
    """

    def __init__(
        self,
        host: Graph,
        rules_for: Callable[[str], Sequence[Rule]],
        stored: Callable[[Relation], Arrangement | None],
        parameters: Iterable[str],
        copied: Mapping[Relation, Arrangement],
    ) -> None:
        self.graph = host.new_guest(stored)
        self._magic = Magic(rules_for, set(parameters))
        self._copied = copied
        self._queries: WeakKeyDictionary[Question, tuple[Query, Relation | None]] = WeakKeyDictionary()
        self._values: Mapping[str, Value] = {}
        self._rounds = 0
        self.goals = 0
        """The number that it has taken rules for."""
        self.faults: dict[str, Fault] = {}

    def open(self, values: Mapping[str, Value]) -> None:
        """Begin a read with these parameters. What its questions derive is kept for the later ones, until `close`."""
        self._values, self.faults = values, {}
        self.graph.budget.start(True)

    def ask(self, question: Question, values: Iterable[Value], keep: bool = True) -> ZSet | int:
        query, seed = self._queries.get(question) or self._compile(question)
        if not self._rounds and (seed or self._values):
            self._start()
        if seed:
            self._derive({seed: [values := tuple(values)]})
        rows = query.run(self.graph, values, keep)
        self.faults |= self.graph.run.faults
        return rows

    def close(self) -> None:
        while not self.graph.is_idle():
            self.graph.abort()
        self._rounds = 0

    def _compile(self, question: Question) -> tuple[Query, Relation | None]:
        seed = Atom(f"parameters of goal {self.goals}", tuple(question.given))
        goal, rules = self._magic.rewrite(question.goal, seed)
        if rules:
            self.goals += 1
            self.close()  # or the rules would go with this read
            self.graph.begin()
            self.graph.change(rules, ())
            self.graph.prepare()
            self.graph.commit()
        tables = {atom.relation: self.graph.table(atom.relation) for atom in goal.atoms}
        query = self.graph.query(goal, question.given, tables, question.most)
        self._queries[question] = compiled = query, seed.relation if rules else None
        return compiled

    def _start(self) -> None:
        self.graph.begin()
        for relation, original in self._copied.items():
            self.graph.copy_claims(original, self.graph.table(relation))
        self._finish({Relation(name, 1): [(value,)] for name, value in self._values.items()})

    def _derive(self, facts: Mapping[Relation, list[Row]]) -> None:
        """Ask what is wanted, and when nothing is, mark the lowest calls as answered."""
        unanswered: defaultdict[Call, list[Row]] = defaultdict(list)
        while facts:
            self.graph.begin()
            wanted = self._finish(facts)
            facts = {call.relation("asked"): rows for call, rows in wanted.items()}
            for call, rows in wanted.items():
                if call.relation("answered") in self.graph.tables:
                    unanswered[call] += rows
            if unanswered and not facts:
                lowest = min(unanswered, key=lambda call: self._magic.levels[call.name])
                facts = {lowest.relation("answered"): unanswered.pop(lowest)}

    def _finish(self, facts: Mapping[Relation, list[Row]]) -> dict[Call, list[Row]]:
        """End a round by adding facts. Returns what is newly wanted."""
        graph = self.graph
        for relation, rows in facts.items():
            graph.load(graph.table(relation), graph.encode(rows, None), "", 0)
        wanted = {}
        for table in graph.propagate():
            if call := self._magic.wanted.get(table.relation):
                _, gained = graph.delta(table)
                wanted[call] = gained.rows(0, gained.count)
        self.faults |= {
            rule: fault for rule, fault in graph.run.faults.items() if rule
        }  # the others only pass bindings
        graph.prepare()
        self._rounds += 1
        return wanted
