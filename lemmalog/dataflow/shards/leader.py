"""The graph of a sharded space, as the space sees it.

Each method has every shard do its part, and puts the results together. The leader alone decides in which order strata
are evaluated, so the shards need to agree on nothing but the rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from heapq import heappop
from itertools import chain, count
from typing import Any

from lemmalog.dataflow.explain import add_up
from lemmalog.dataflow.graph import Borrow, Found
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.blocks import Block
from lemmalog.dataflow.kernels.budget import ExhaustedError
from lemmalog.dataflow.kernels.fixpoint import Fixpoint, Stratum
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.dataflow.planner import Move
from lemmalog.dataflow.shards import blocks, meetings
from lemmalog.dataflow.shards.orders import HOST, Order, Orders
from lemmalog.dataflow.shards.part import Part
from lemmalog.dataflow.shards.peers import HaltedError, Wire
from lemmalog.dataflow.shards.queries import ShardedQuery
from lemmalog.dataflow.shards.replicas import Replicas
from lemmalog.language.syntax import Relation, Rule, Term, Variable
from lemmalog.limits import Limits
from lemmalog.results import Explanation, Fault
from lemmalog.values import Row, Value, canonical

_CELLS_AT_ONCE = 1 << 23
_FEW_ROWS = 100


class Leader(Part):
    def __init__(self, limits: Limits, wire: Wire, host: Leader | None = None, borrow: Borrow | None = None) -> None:
        super().__init__(limits, wire, host, borrow)
        self._orders: Orders = host._orders if host else Orders(self.peers)
        self._serials: count[int] = host._serials if host else count(HOST)
        self._serial = next(self._serials)
        self.unused_goals: list[int] = host.unused_goals if host else []
        """A goal may be collected at any time, so the shards are told of it later."""
        self._partition, self._replicas = self.peers.post.partition, Replicas(self.budget)
        self._written: set[int] = set()
        """The other shards on which the transaction has changed claims."""
        self._changed_on: dict[Arrangement, Sequence[int]] = {}
        """For each arrangement that it has changed, the shards."""
        self._turnover = 0
        self._culprit: tuple[int, str] | None = None
        """The request that another shard last stopped, and the rule that it blamed."""

    @property
    def lost(self) -> bool:  # type: ignore[override]
        return self.peers.lost

    def check(self) -> None:
        self.peers.check()

    def new_guest(self, borrow: Borrow) -> Leader:
        return Leader(self.budget.limits, self.peers.wire, self, borrow)

    def running(self) -> str:
        is_theirs = self._culprit and self._culprit[0] == self.budget.terms()[0]
        return self._culprit[1] if self._culprit and is_theirs else super().running()

    def close(self) -> None:
        if self.is_guest:
            self._tell(self.peers.others, "close")
        super().close()

    # Transactions.

    def begin(self) -> None:
        self._written, self._changed_on, self._turnover = set(), {}, 0
        self._do("begin")

    def prepare(self) -> None:
        self._do("prepare")

    def commit(self) -> None:
        self._do("commit")

    def abort(self) -> None:
        self._do("abort")
        if not self.is_guest:
            self._orders.flush()  # so that they give their memory back now

    def purge(self) -> None:
        self._ask("purge")

    def apply(self, changes: Any, asserter: Value, retracter: Value | None, resolve: Any, divert: Any = None) -> None:
        def write(table: Arrangement, rows: ZSet, asserting: bool) -> None:
            self.load(table, rows, asserter if asserting else retracter, 0 if asserting else -1)

        super().apply(changes, asserter, retracter, resolve, write)

    def load(self, table: Arrangement, rows: ZSet, source: Value | None, cost: int) -> None:
        if not table.spread:
            super().load(table, rows, source, cost)
            return
        self.open(table)
        size = _CELLS_AT_ONCE // table.arity
        for start in range(0, rows.count, size):
            parts = self._partition.split(rows, start, start + size)
            for shard in parts.keys() - {0}:
                parts[shard].detach(self.symbols)
                self._write(shard, "take_rows", table, parts.pop(shard), source, cost)
                table.asserted_abroad |= cost >= 0
            if parts:
                super().load(table, parts[0], source, cost)

    def import_blocks(
        self, values: Sequence[Value], stored: Iterable[Block], backward: bool, find: Callable[[Relation], Arrangement]
    ) -> None:
        for block in stored:
            self.open(table := find(Relation(*block[:2])))
            for shard, *part in reversed(list(blocks.deal(values, block, table.spread, self._partition))):
                self._write(shard, "take_block", table, *part, backward)

    def copy_claims(self, original: Arrangement, table: Arrangement) -> None:
        self._written.update(self.peers.others)
        self._do("copy_claims", original, table)

    def propagate(self) -> list[Arrangement]:
        for mirror in [mirror for table in self.opened or () for mirror in table.mirrors]:
            self.open(mirror)
        self._do("reflect")
        changed, written = [], {table.stratum for table in self.opened or ()}
        while self.schedule:
            stratum = self.schedule[0][1]
            changed += self._lead(stratum, self._written if stratum in written else set())
        if self._changing or self._turnover > _FEW_ROWS:
            self._ask("conclude")
        else:
            self._tell(self.peers.others, "conclude_if_possible")
            self.conclude()
        return changed

    def export_changes(self, most: int) -> tuple[list[Value], list[Block], int]:
        return blocks.merge(self._ask("export_changes", most, shards=sorted(self._written)))

    # Reads.

    def export(self, tables: Iterable[Arrangement], whole: bool) -> tuple[list[Value], list[Block], int]:
        return blocks.merge(self._ask("export", list(tables), whole))

    def delta(self, table: Arrangement) -> tuple[ZSet, ZSet]:
        if not (table.lost_abroad or table.gained_abroad):
            return super().delta(table)
        lost, gained = map(_join, zip(*self._ask("delta", table), strict=True))
        return lost, gained

    def contents(self, table: Arrangement) -> ZSet:
        return _join(self._ask("contents", table)) if table.abroad else super().contents(table)

    def query(
        self, goal: Rule, given: Sequence[Variable], tables: Mapping[Relation, Arrangement], most: int
    ) -> ShardedQuery:
        return ShardedQuery(self, goal, given, tables, most)

    def define(
        self, goal: Rule, given: Sequence[Term], most: int, premises: Sequence[Arrangement], moves: Sequence[Move]
    ) -> tuple[int, list[Move]]:
        """Give every shard a goal's plan. Returns its number, and its moves with the exchanges."""
        self._do("define_goal", number := next(self._serials), goal, given, most, premises, moves)
        return number, self._place_goal(goal, given, moves)

    def ask_goal(self, number: int, parameters: Row, keep: bool, first: Value | None) -> ZSet | int:
        """If `first` is given, only its owner can have rows."""
        shards = None if first is None else self._owner(first)
        parts, faults = zip(*self._ask("read_goal", number, parameters, keep, shards=shards), strict=True)
        self._note(chain.from_iterable(faults))
        return _join(parts) if keep else int(sum(parts))

    def probe(self, look: Callable[[Arrangement, Any, Row], Found], table: Arrangement, row: Row) -> Found:
        row = tuple(map(canonical, row))
        shards = self._owner(row[0]) if table.spread and row else []
        found: Found = self._ask("inspect", look.__name__, table, row, shards=shards)[-1]
        return found

    def scan(self, look: Callable[..., list[Found]], table: Arrangement, values: Iterable[Value]) -> list[Found]:
        return list(chain.from_iterable(self._ask("inspect", look.__name__, table, tuple(values))))

    def texts(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self._ask("texts"))))

    def count_facts(self, tables: Sequence[Arrangement]) -> int:
        return sum(self._ask("count_facts", tables))

    def count_stored(self, tables: Sequence[Arrangement]) -> int:
        return sum(self._ask("count_stored", tables))

    def is_due(self, second: int) -> bool:
        return any(self._ask("is_due", second))

    def next_due(self) -> int:
        return int(min(self._ask("next_due")))

    def explain(self) -> Explanation:
        return add_up(self._ask("explain"))

    def shards(self) -> list[dict[str, int]]:
        return list(chain.from_iterable(self._ask("shards")))

    # The shape of the graph.

    def _reshape(self, added: Sequence[Rule], removed: Sequence[Rule]) -> list[Stratum]:
        read = {atom.relation for rule in added for atom in rule.atoms} - self.tables.keys()
        lent = [(relation, table) for relation in read if (table := self._borrow(relation))]
        self._written.update(self.peers.others if added or removed else ())  # mirrors may come and go
        merged: list[Stratum] = self._do("take_rules", added, removed, lent, self._next_number)
        return merged

    def _finish_reshaping(self) -> None:
        if self._changing:
            inputs = dict.fromkeys(table for circuit in self._changing for table in circuit.inputs)
            self._ask("_finish_reshaping")
            for table in inputs:
                if table.replica and not self._replicas.allows(table, ()):
                    self._do("replace_replica", table, None)

    def _stamps(self, tables: Sequence[Arrangement]) -> Iterable[int]:
        return list(set().union(*self._ask("_stamps", tables)))

    def _restamp(self, tables: Sequence[Arrangement], stamps: Iterable[int], clock: int) -> None:
        self._do("_restamp", tables, stamps, clock)

    def _drop(self, relations: Iterable[Relation]) -> None:
        self._do("_drop", relations)
        self._replicas.forget(relations)

    # Strata.

    def _lead(self, stratum: Stratum, written: set[int]) -> list[Arrangement]:
        """Have the first stratum of the schedule evaluated. Returns the arrangements that changed on any shard.

        Its claims may have changed on the shards that are `written`.
        """
        for table in self._replicas.wanted(stratum) if not self.is_guest else ():
            kept, lost, gained = map(_join, zip(*self._ask("picture", table), strict=True))
            if self._replicas.allows(table, [kept, gained]):
                self._do("replicate", table, kept, lost, gained)
        due, agenda = [each.planner.number for each in stratum.due], meetings.agenda(stratum, not self.is_guest)
        shards = self.peers.others if agenda.start else self._concerned(stratum, written)
        try:
            replies = self._ask("take_part_in", stratum.tables[0], due, self.run.clock, agenda, shards=shards)
        except (ExhaustedError, MemoryError):
            self._blame(stratum, shards)
            raise
        counted, woken, clocks, faults = zip(*replies, strict=True)
        heappop(self.schedule)
        self.run.clock, self.run.rule = max(clocks), ""
        self._note(chain.from_iterable(faults))
        for number in chain.from_iterable(woken[1:]):
            self.wake(self._numbered[number])
        by_table = defaultdict(list)
        for shard, own in zip([0, *shards], counted, strict=True):
            for relation, *census in own:
                by_table[self.tables[Relation(*relation)]].append((shard, *census))
        for table, own in by_table.items():
            self._changed_on[table], losses, gains, weighed, deltas = zip(*own, strict=True)
            self._turnover += sum(losses) + sum(gains)
            self._do("take_census", table, sum(losses), sum(gains), any(weighed))
            if table.replica:
                self._follow(table, deltas)
        return list(by_table)

    def _follow(self, table: Arrangement, deltas: Sequence[Any]) -> None:
        """Bring a replica up to date, or drop it."""
        if all(deltas):
            lost, gained = map(_join, zip(*deltas, strict=True))
            if self._replicas.allows(table, [gained]):
                self._do("update_replica", table, lost, gained)
                return
        self._do("replace_replica", table, None)

    def _blame(self, stratum: Stratum, shards: Sequence[int]) -> None:
        """As a fixpoint does by itself, but by the rows that each rule has added on all shards."""
        inventors = [each for each in stratum.loops if each.invents] if isinstance(stratum, Fixpoint) else []
        if len(inventors) > 1:
            added = self._ask("count_added", [each.planner.number for each in inventors], shards=shards)
            totals = list(map(sum, zip(*added, strict=True)))
            self._culprit = self.budget.terms()[0], inventors[totals.index(max(totals))].rule.text

    def _concerned(self, stratum: Stratum, written: set[int]) -> list[int]:
        """The other shards that may have anything to do for a stratum in which no binding crosses."""
        if any(map(meetings.is_ticking, stratum.due)):
            return self.peers.others
        inputs = [table for circuit in stratum.due for table in circuit.inputs]
        return sorted(written.union(*(self._changed_on.get(table, ()) for table in inputs)) - {0})

    # Orders.

    def _owner(self, value: Value) -> list[int]:
        """The other shard that owns a value, if it is not the leader."""
        return [owner] if (owner := self._partition.owner(value)) else []

    def _note(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            self.run.faults.setdefault(fault.rule, fault)

    def _order(self, method: str, arguments: Sequence[object]) -> Order:
        if self.unused_goals and method in ("begin", "read_goal", "purge"):
            unused, self.unused_goals[:] = self.unused_goals[:], []
            self._do("forget_goals", unused)
        return self._serial, method, self.budget.terms(), self.pack(arguments)

    def _tell(self, shards: Sequence[int], method: str, *arguments: object) -> None:
        self._orders.tell(self._order(method, arguments), shards)

    def _write(self, shard: int, method: str, *arguments: object) -> None:
        if shard:
            self._written.add(shard)
            self._tell([shard], method, *arguments)
        else:
            getattr(Part, method)(self, *arguments)

    def _do(self, method: str, *arguments: object) -> Any:
        """Have all shards call a method of `Part`, and do not wait for the others."""
        self._tell(self.peers.others, method, *arguments)
        return getattr(Part, method)(self, *arguments)

    def _ask(self, method: str, *arguments: object, shards: Sequence[int] | None = None) -> list[Any]:
        """The results of a method of `Part`: the leader's, and then those of these others, or of all."""
        order, own = self._order(method, arguments), partial(getattr(Part, method), self, *arguments)
        try:
            return self._orders.ask(order, self.peers.others if shards is None else shards, own)
        except HaltedError as error:
            budget, rule = error.args[0]
            self._culprit = self.budget.terms()[0], rule
            raise (ExhaustedError(budget) if budget else MemoryError()) from None


def _join(parts: Iterable[ZSet]) -> ZSet:
    first, *rest = parts
    for part in rest:
        first.absorb(part)
    return first
