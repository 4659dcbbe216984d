"""The Aggregate operator: folds the derivations of one rule into a row for each group.

The rule's head is the group's variables, then the aggregates. An aggregate without terms is the number of
derivations, which the table of groups counts by itself. It also has one cost, and as `support` the number of members
that it stands for. Anything more goes in a `Group`, found through the number that the group's row has in place of a
stamp.
"""

from __future__ import annotations

from functools import partial
from operator import itemgetter
from typing import Any

import cython

from lemmalog.language.arithmetic import NoResultError
from lemmalog.language.syntax import Relation, Rule
from lemmalog.results import Fault

from .budget import ExhaustedError

if not cython.compiled:
    from .arrangement import Arrangement
    from .budget import Budget
    from .execution import Frame, Run, Sink
    from .fixpoint import Stratum
    from .folds import Fold, new_fold
    from .heap import CostBag
    from .memory import Words, new_words
    from .native import GAIN, LOSS, NONE, PENDING, STAMPS, TALLIES, Bool, PyObject_GC_UnTrack, i64, memcpy, p_u32, u32
    from .symbols import Symbols, decode

# Roughly what the Python objects take, for the memory budget.
_GROUP_BYTES = cython.declare(i64, 400)
_MEMBER_BYTES = cython.declare(i64, 64)
_COST_BYTES = cython.declare(i64, 16)
_JOURNAL_BYTES = cython.declare(i64, 160)


@cython.cclass
class Group:
    folds: list[Fold]
    costs: CostBag | None
    entries: i64


@cython.cclass
class Aggregate(Sink):
    output = cython.declare(Arrangement, visibility="readonly")
    groups = cython.declare(Arrangement, visibility="readonly")
    rule: Rule
    functions: list[tuple[str, int]]
    folded: i64  # the number of terms in the aggregates
    member_bytes: i64
    states: dict[int, Group]
    numbered: i64
    charged: i64
    journal_bytes: i64
    touched: Words
    scratch: Words
    journal: dict[tuple[int, ...], int] | None  # the net weight of each group number, cost and codes
    first_new: i64  # groups from this number on are the transaction's own, and need no journal

    def __init__(self, rule: Rule, output: Arrangement) -> None:
        aggregates = rule.aggregates
        self.rule, self.output = rule, output
        self.groups = Arrangement(
            Relation(f"groups of {rule.head.name}", output.arity - len(aggregates)), output.budget
        )
        self.groups.enable(TALLIES)
        self.functions = [(term.function, len(term.terms)) for term in aggregates if term.terms]
        self.folded = sum([width for _, width in self.functions])
        self.member_bytes = _MEMBER_BYTES * len([name for name, _ in self.functions if name not in ("sum", "avg")])
        self.states = {}
        self.touched = new_words(())
        self.scratch = new_words([0] * (output.arity + self.folded + 1))

    def stratum(self, level: i64) -> Stratum:
        return Aggregation(level, self)

    def purge(self) -> None:
        """Let go of the values of members that have left."""
        group: Group
        fold: Fold
        for group in self.states.values():
            for fold in group.folds:
                fold.purge()

    @cython.cfunc
    def absorb(self, run: Run, frame: Frame, registers: p_u32, count: i64) -> None:
        groups: Arrangement = self.groups
        weight: i64 = 1 if run.phase == GAIN else -1
        i: i64
        c: i64
        groups.locate(frame.cells, 1, registers, count, frame.rows, True)
        for i in range(count):
            row: u32 = frame.rows[i]
            if not groups.flags[row] & PENDING:
                groups.save(row)
                groups.flags[row] |= PENDING
                self.touched.append(row)
                self.publish(run, row, False)
            if weight > 0 and groups.tallies[row].total == NONE:
                raise ExhaustedError("derivations")
            groups.tallies[row].total += weight
            cost: i64 = frame.costs[i] if run.costly else 0
            if cost and self._tally_cost(row, cost, weight):
                cost = 0
            if cost or self.folded:
                for c in range(self.folded):
                    self.scratch.at[c] = frame.cells[registers[groups.arity + c] + i]
                self._record(run, row, cost, weight)

    @cython.cfunc
    def _tally_cost(self, row: u32, cost: i64, weight: i64) -> Bool:
        """Count a member's cost in the group's own row, if that can have it. Most groups need no other."""
        groups: Arrangement = self.groups
        if not groups.costs:
            groups.weigh()
        if weight > 0 and not groups.tallies[row].support:
            groups.costs[row] = cost
        elif groups.costs[row] != cost or not groups.tallies[row].support:
            return False
        groups.tallies[row].support += weight
        return True

    @cython.cfunc
    def _record(self, run: Run, row: u32, cost: i64, weight: i64) -> None:
        """Fold in the member whose codes are in `scratch`, so that an abort can take it out again."""
        if self.journal is None:
            self.groups.enable(STAMPS)
            self.journal, self.first_new = {}, self.numbered + 1
            run.undos.append(partial(self._undo, run.symbols, self.journal, self.first_new, self.charged))
        if not self.groups.stamps[row]:
            self.numbered += 1
            self.groups.stamps[row] = self.numbered
        number: i64 = self.groups.stamps[row]
        c: i64
        if number >= self.first_new:
            self._fold(run.symbols, number, cost, weight)
            return
        member = (number, cost, *[self.scratch.at[c] for c in range(self.folded)])
        if weight > 0 and member not in self.journal:
            run.budget.charge(_JOURNAL_BYTES)
            self.journal_bytes += _JOURNAL_BYTES
        self._fold(run.symbols, number, cost, weight)
        self.journal[member] = self.journal.get(member, 0) + weight

    @cython.cfunc
    def _fold(self, symbols: Symbols, number: int, cost: i64, weight: i64) -> None:
        group: Group | None = self.states.get(number)
        size: i64 = self.member_bytes + (_COST_BYTES if cost else 0)
        if group is None or group.entries + weight == 0:
            size += _GROUP_BYTES
        self.output.budget.charge(weight * size)
        self.charged += weight * size
        if group is None:
            group = self.states[number] = Group.__new__(Group)
            group.folds = [new_fold(function, width) for function, width in self.functions]
            PyObject_GC_UnTrack(group)  # neither is in a cycle
            PyObject_GC_UnTrack(group.folds)
        group.entries += weight
        if not group.entries:
            del self.states[number]
            return
        codes: p_u32 = self.scratch.at
        i: i64
        for i in range(len(group.folds)):
            group.folds[i].add(symbols, codes, weight)
            codes += cython.cast(i64, self.functions[i][1])
        if cost:
            if group.costs is None:
                group.costs = CostBag()
            group.costs.add(cost, weight)

    def _undo(self, symbols: Symbols, journal: dict[Any, int], first_new: i64, charged: i64) -> None:
        c: i64
        for (number, cost, *codes), weight in sorted(journal.items(), key=itemgetter(1)):  # additions first
            for c in range(self.folded):
                self.scratch.at[c] = codes[c]
            for _ in range(abs(weight)):
                self._fold(symbols, number, cost, -1 if weight > 0 else 1)
        for number in range(first_new, self.numbered + 1):
            self.states.pop(number, None)
        self.numbered = first_new - 1
        budget: Budget = self.output.budget
        budget.charge(charged - self.charged)
        self.charged = charged

    @cython.cfunc
    def publish(self, run: Run, row: u32, present: Bool) -> None:
        """Put the group's result, as it stands, into the output, or take it out."""
        groups: Arrangement = self.groups
        members: i64 = groups.tallies[row].total
        if not members:
            return
        group: Group | None = self.states.get(groups.stamps[row]) if groups.stamps else None
        cells: p_u32 = self.scratch.at
        cost: i64 = groups.costs[row] if groups.tallies[row].support else 0
        i: i64
        memcpy(cells, groups.cells + row * groups.arity, 4 * groups.arity)
        if not self.folded:
            cells[groups.arity] = run.symbols.encode_integer(members)
        if group is not None:
            try:
                for i in range(len(group.folds)):
                    cells[groups.arity + i] = run.symbols.encode(group.folds[i].result(members))
            except NoResultError as error:
                if present:
                    self._report(run, str(error))
                return
            if group.costs is not None:
                cost = max(cost, group.costs.dearest())
        self.output.put(self.output.locate_one(cells, True), present, cost)

    @cython.cfunc
    def _report(self, run: Run, cause: str) -> None:
        rule: Rule = self.rule
        i: i64
        sample = {
            str(rule.head.terms[i]): decode(run.symbols.values, self.scratch.at[i]) for i in range(self.groups.arity)
        }
        named = {name: value for name, value in sample.items() if name[0].isidentifier()}
        run.faults.setdefault(rule.text, Fault(rule.text, cause, named))


@cython.cclass
class Aggregation(Stratum):
    """The stratum of an `Aggregate`: it holds the output and the groups."""

    aggregate: Aggregate = cython.declare(Aggregate, visibility="readonly")

    def __init__(self, level: i64, aggregate: Aggregate) -> None:
        Stratum.__init__(self, level, [aggregate.output, aggregate.groups])
        self.aggregate = aggregate

    @cython.cfunc
    def evaluate(self, run: Run) -> None:
        aggregate: Aggregate = self.aggregate
        groups: Arrangement = aggregate.groups
        i: i64
        try:
            self._start(run, LOSS)
            self._start(run, GAIN)
            for i in range(aggregate.touched.count):
                row: u32 = aggregate.touched.at[i]
                groups.flags[row] ^= PENDING
                groups.put(row, groups.tallies[row].total > 0, groups.costs[row] if groups.costs else 0)
                aggregate.publish(run, row, True)
        finally:
            aggregate.touched.clear()
            run.budget.charge(-aggregate.journal_bytes)
            aggregate.journal, aggregate.journal_bytes = None, 0
