"""Builds the kernel steps for a planner's moves: gives each term a register, and carries just those still needed."""

from collections.abc import Iterator, Sequence, Set

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.collector import Collector
from lemmalog.dataflow.kernels.execution import Emit, Meter, Sink, Step
from lemmalog.dataflow.kernels.expressions import Compute, Filter, Screen
from lemmalog.dataflow.kernels.index import Index
from lemmalog.dataflow.kernels.joins import Access, Antijoin, Intersect, Join, Seed, Semijoin
from lemmalog.dataflow.kernels.plan import Plan
from lemmalog.dataflow.planner import Assign, Branches, Move, Read
from lemmalog.language.syntax import Comparison, Constant, Operation, Term, Variable, walk

Label = tuple[str, str]
"""The kind of a step, and what it works on."""

_FAULT = Variable("?fault")


class Assembler:
    """Makes one plan. `steps` then lists its steps with their labels, from first to last.

    A circuit's sink counts every derivation. A goal's `Collector` needs only the cheapest of each row.
    """

    def __init__(self, moves: Sequence[Move], head: Sequence[Term], sink: Sink, given: Sequence[Term] = ()) -> None:
        self._counting = not isinstance(sink, Collector)
        terms = [*walk(head), *(term for move in _flat(moves) for term in walk(_terms(move)))]
        constants = list(dict.fromkeys(term for term in terms if isinstance(term, Constant)))
        self._registers = {term: n for n, term in enumerate(dict.fromkeys([_FAULT, *constants, *given, *terms]))}
        self._indexes: list[tuple[Arrangement, Index]] = []
        self.steps: list[tuple[Label, Step]] = []

        needed = set(head)
        last = self._add("Map", ", ".join(map(str, head)), Emit(sink, [self._registers[term] for term in head]))
        if any(_can_fail(move) for move in _flat(moves)):
            last = self._add("Screen", "faults", Screen(last, self._numbers(needed)))
            needed.add(_FAULT)
        first, _ = self._chain(moves, {_FAULT, *constants, *given}, last, needed)
        self.steps.reverse()
        self.plan = Plan(first, len(self._registers), [constant.value for constant in constants], self._indexes)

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
            bound = bound | _binds(move)
        for move, before in zip(reversed(moves), reversed(befores), strict=True):
            step, needed = self._step(move, before, step, needed)
        return step, needed

    def _step(self, move: Move, bound: set[Term], then: Step, needed: set[Term]) -> tuple[Step, set[Term]]:
        if isinstance(move, Read):
            return self._read(move, bound, then, needed), (needed | set(move.source.atom.terms)) & bound
        if isinstance(move, Branches):
            chains = [self._chain(option, bound, then, needed) for option in reversed(move.options)][::-1]
            needed = set().union(*(chain[1] for chain in chains))
            joins = [first for first, _ in chains if isinstance(first, Join)]
            return self._add(
                "Intersect", f"the next {len(joins)} joins", Intersect(joins, self._numbers(needed))
            ), needed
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


def _flat(moves: Sequence[Move]) -> Iterator[Read | Assign | Comparison]:
    for move in moves:
        if isinstance(move, Branches):
            for option in move.options:
                yield from _flat(option)
        else:
            yield move


def _terms(move: Read | Assign | Comparison) -> Sequence[Term]:
    if isinstance(move, Assign):
        return move.target, move.expression
    return move.source.atom.terms if isinstance(move, Read) else move.terms


def _binds(move: Move) -> set[Term]:
    if isinstance(move, Branches):
        return set().union(*map(_binds, move.options[0]))
    if isinstance(move, Read) and move.kind != "Antijoin":
        return set(move.source.atom.terms)
    return {move.target} if isinstance(move, Assign) else set()


def _can_fail(move: Move) -> bool:
    return isinstance(move, Assign) or (isinstance(move, Comparison) and move.operator not in ("=", "\\="))
