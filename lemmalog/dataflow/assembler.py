"""Builds the kernel steps for a planner's moves: gives each term a register, and carries just those still needed."""

from collections.abc import Iterator, Sequence, Set

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.collector import Collector
from lemmalog.dataflow.kernels.exchange import ALL, LEADER, NEXT, Exchange, Post
from lemmalog.dataflow.kernels.execution import Emit, Meter, Sink, Step
from lemmalog.dataflow.kernels.expressions import Compute, Filter, Screen
from lemmalog.dataflow.kernels.index import Index
from lemmalog.dataflow.kernels.joins import Access, Antijoin, Intersect, Join, Measure, Seed, Semijoin
from lemmalog.dataflow.kernels.plan import Plan
from lemmalog.dataflow.planner import Assign, Branches, Move, Read, Send
from lemmalog.language.syntax import Comparison, Constant, Operation, Term, Variable, walk

Label = tuple[str, str]
"""The kind of a step, and what it works on."""

_FAULT = Variable("?fault")
_DESTINATIONS: dict[Term | int, str] = {ALL: "to all shards", LEADER: "to the leader", NEXT: "to the next shard"}


class Assembler:
    """Makes one plan. `steps` then lists its steps with their labels, from first to last.

    A circuit's sink counts every derivation. A goal's `Collector` needs only the cheapest of each row. Moves that
    send bindings to other shards need a `post`.
    """

    def __init__(
        self, moves: Sequence[Move], head: Sequence[Term], sink: Sink, given: Sequence[Term], post: Post | None
    ) -> None:
        self._counting, self._post = not isinstance(sink, Collector), post
        terms = [*walk(head), *(term for move in _flat(moves) for term in walk(_terms(move)))]
        constants = list(dict.fromkeys(term for term in terms if isinstance(term, Constant)))
        self._registers = {term: n for n, term in enumerate(dict.fromkeys([_FAULT, *constants, *given, *terms]))}
        self._indexes: list[tuple[Arrangement, Index]] = []
        self._constants, self._exchanges = len(constants), list[Exchange]()
        self.steps: list[tuple[Label, Step]] = []

        needed = set(head)
        last = self._add("Map", ", ".join(map(str, head)), Emit(sink, [self._registers[term] for term in head]))
        if any(_can_fail(move) for move in _flat(moves)):
            last = self._add("Screen", "faults", Screen(last, self._numbers(needed)))
            needed.add(_FAULT)
        first, _ = self._chain(moves, {_FAULT, *constants, *given}, last, needed)
        self.steps.reverse()
        inputs = [constant.value for constant in constants]
        self.plan = Plan(first, len(self._registers), inputs, self._indexes, self._exchanges)

    def _add(self, kind: str, subject: str, step: Step) -> Step:
        step.meter = Meter()
        self.steps.append(((kind, subject), step))
        return step

    def _numbers(self, terms: Set[Term]) -> list[int]:
        return sorted(self._registers[term] for term in terms)

    def _chain(self, moves: Sequence[Move], bound: set[Term], step: Step, needed: set[Term]) -> tuple[Step, set[Term]]:
        """The step that runs the moves and then `step`, and the registers that it needs."""
        befores = []
        for move in moves:
            befores.append(bound)
            bound = bound | binds(move)
        for move, before in zip(reversed(moves), reversed(befores), strict=True):
            step, needed = self._step(move, before, step, needed)
        return step, needed

    def _step(self, move: Move, bound: set[Term], then: Step, needed: set[Term]) -> tuple[Step, set[Term]]:
        if isinstance(move, Read):
            return self._read(move, bound, then, needed), (needed | set(move.source.atom.terms)) & bound
        if isinstance(move, Branches):
            return self._intersect(move, bound, then, needed)
        if isinstance(move, Send):
            return self._send(move, then, needed), needed | set(move.terms)
        shown = {term for term in bound if isinstance(term, Variable) and not term.anonymous and _can_fail(move)}
        names = {str(term): self._registers[term] for term in sorted(shown, key=self._registers.__getitem__)}
        carried = self._numbers(needed)
        step: Step
        if isinstance(move, Assign):
            leaves: dict[Term, int] = {
                term: self._registers[term] for term in walk([move.expression]) if not isinstance(term, Operation)
            }
            step = Compute(then, carried, names, move.expression, leaves, self._registers[move.target])
            return self._add("Map", str(move.expression), step), (needed - {move.target}) | shown | set(leaves)
        step = Filter(then, carried, names, move.operator, [self._registers[term] for term in move.terms])
        return self._add("Filter", str(move), step), needed | shown | set(move.terms)

    def _intersect(self, move: Branches, bound: set[Term], then: Step, needed: set[Term]) -> tuple[Step, set[Term]]:
        chains = [self._chain(option, bound, then, needed) for option in reversed(move.options)][::-1]
        needed = set().union(*(chain[1] for chain in chains))
        branches = [first for first, _ in chains]
        joins = [next(step for step in (first, first.next) if isinstance(step, Join)) for first in branches]
        reads = (next(each for each in option if isinstance(each, Read)) for option in move.options)
        # On a tour, the candidates in what is spread add up in a register. All of a replica's are here.
        sums = {
            join: Variable.numbered(number, "sum")
            for number, (join, read) in enumerate(zip(joins, reads, strict=True))
            if move.tour and read.source.arrangement.stratum
        }
        registers = {join: self._registers.setdefault(term, len(self._registers)) for join, term in sums.items()}
        step: Step = Intersect(branches, joins, [registers.get(join, 0) for join in joins], self._numbers(needed))
        self._add("Intersect", f"the next {len(joins)} joins", step)
        for stop in reversed(range(move.tour)):
            step = self._send(Send(NEXT), step, needed.union(sums.values()))
            step = self._add("Measure", "candidates", Measure(step, list(sums), registers.values(), not stop))
        return step, needed

    def _send(self, move: Send, then: Step, needed: set[Term]) -> Step:
        assert self._post
        to = move.destination
        destination = to if isinstance(to, int) else self._registers[to]
        step = Exchange(then, self._numbers(needed), self._post, destination, move.sifting, self._constants)
        if not move.sifting:
            self._exchanges.append(step)
        return self._add("Sift" if move.sifting else "Exchange", _DESTINATIONS.get(to, f"by {to}"), step)

    def _read(self, move: Read, bound: set[Term], then: Step, needed: set[Term]) -> Step:
        source = move.source
        terms = source.atom.terms
        key = {column: self._registers[term] for column, term in enumerate(terms) if term in bound}
        twins, outputs = {}, {}
        for column, term in enumerate(terms):
            if column not in key and terms.index(term) < column:
                twins[column] = terms.index(term)
            elif column not in key and term in needed:
                outputs[column] = self._registers[term]
        index = None
        if move.kind in ("Join", "Antijoin") and 0 < len(key) < len(terms):
            index = source.arrangement.index(tuple(key))
            self._indexes.append((source.arrangement, index))
        weighed = source.weighed and not source.atom.negated
        access = Access(source.arrangement, key, twins, outputs, index, source.after, weighed, source.recursive)
        existential = not (self._counting or outputs) and len(key) < len(terms)
        kernel = {"Seed": Seed, "Antijoin": Antijoin}.get(move.kind, Semijoin if existential else Join)
        subject = f"{source.atom} by {list(key)}" if index else str(source.atom)
        return self._add(move.kind, subject, kernel(then, self._numbers(needed & bound), access))


def _flat(moves: Sequence[Move]) -> Iterator[Read | Assign | Comparison | Send]:
    for move in moves:
        if isinstance(move, Branches):
            for option in move.options:
                yield from _flat(option)
        else:
            yield move


def _terms(move: Read | Assign | Comparison | Send) -> Sequence[Term]:
    if isinstance(move, Assign):
        return move.target, move.expression
    return move.source.atom.terms if isinstance(move, Read) else move.terms


def binds(move: Move) -> set[Term]:
    if isinstance(move, Branches):
        return set().union(*map(binds, move.options[0]))
    if isinstance(move, Read) and move.kind != "Antijoin":
        return set(move.source.atom.terms)
    return {move.target} if isinstance(move, Assign) else set()


def _can_fail(move: Move) -> bool:
    return isinstance(move, Assign) or (isinstance(move, Comparison) and move.operator not in ("=", "\\="))
