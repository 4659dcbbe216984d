"""The Exchange operator: sends bindings to the shard where the next step's rows are, and goes on with them there.

A *parcel* is a Z-set with a column for each register that the rest of the plan needs, and two for a stamp. The views do
not change within a round, so it may be delivered at any time before the meeting that ends the round.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import cython

if not cython.compiled:
    from .budget import Budget
    from .circuit import Circuit
    from .execution import Frame, Run, Step, new_registers
    from .memory import Words
    from .native import CHUNK, NONE, Bool, i64, p_u32, u32
    from .partition import Partition
    from .plan import Plan
    from .symbols import decode
    from .zset import ZSet, new_zset

LEADER, NEXT, ALL = -1, -2, -3
"""The destinations other than the owner of a register's value."""

_FULL = cython.declare(i64, 1 << 20)  # bytes
_STEPS_APART = cython.declare(i64, 1 << 20)  # for which other shards may be kept waiting
_STEPS_PER_DISPATCH = cython.declare(i64, 500)


@cython.cclass
class Parcel:
    rows: ZSet
    suspects: list[Any]


@cython.cclass
class Post:
    """A shard's parcels that wait to be sent."""

    partition: Partition = cython.declare(Partition, visibility="readonly")
    budget: Budget
    parcels: dict[Any, list[Parcel | None]]  # for each shard, by their step and by how the run was set
    size: i64
    dispatched_at: i64
    top: Frame  # for deliveries, which may interrupt a plan
    delivering: Bool
    in_use: list[Any]  # the indexes of the plan that they interrupt, which must not be rebuilt under it

    def __init__(self, partition: Partition, budget: Budget) -> None:
        self.partition, self.budget, self.top = partition, budget, Frame(8)
        self.clear()

    def clear(self) -> None:
        self.parcels, self.size, self.dispatched_at = {}, 0, self.budget.steps
        self.delivering, self.in_use = False, []

    def is_empty(self) -> bool:
        return not self.parcels

    @cython.ccall
    def is_full(self) -> Bool:
        return self.size >= _FULL

    def dispatch(self) -> list[list[Any]]:
        """Take out what is for each shard: the label of an `Exchange`, and the last arguments of a `Delivery`."""
        self.budget.spend(_STEPS_PER_DISPATCH)
        values = self.partition.symbols.values
        mail: list[list[Any]] = [[] for _ in range(self.partition.shards)]
        parcel: Parcel | None
        for (exchange, *setting), parcels in self.parcels.items():
            for shard, parcel in enumerate(parcels):
                if parcel is not None:
                    parcel.rows.detach(self.partition.symbols)
                    suspects = [
                        (cause, {name: decode(values, code) for name, code in codes.items() if code != NONE})
                        for cause, codes in parcel.suspects
                    ]
                    mail[shard].append((exchange.label, setting, parcel.rows, suspects))
        self.parcels, self.size, self.dispatched_at = {}, 0, self.budget.steps
        return mail


@cython.cclass
class Exchange(Step):
    """`destination` is a register, or else LEADER, NEXT or ALL. The first `constants` registers are not sent.

    If all shards have the same bindings, it is `sifting`: each keeps its own, and sends nothing.
    """

    label = cython.declare(object, visibility="readonly")
    post: Post
    indexes: list[Any]
    key: i64
    shard: i64  # the destination of every binding, unless there is a key
    to_all: Bool
    sifting: Bool
    sent: Words
    fixed: Words

    def __init__(
        self, following: Step, carried: Sequence[int], post: Post, destination: int, sifting: Bool, constants: int
    ) -> None:
        Step.__init__(self, following, carried)
        self.post, self.sifting, self.to_all = post, sifting, destination == ALL
        self.key = max(destination, 0) * CHUNK
        self.shard = (post.partition.shard + 1) % post.partition.shards if destination == NEXT else 0
        self.sent = new_registers([register for register in carried if not 0 < register <= constants])
        self.fixed = new_registers([register for register in carried if 0 < register <= constants])

    def join(self, plan: Plan, label: object) -> None:
        """`label` is how other shards find the same step of the same plan."""
        self.indexes, self.label = plan.indexes, label

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        post: Post = self.post
        shard: i64
        if self.key:
            post.partition.find_owners(frame.cells + self.key, 1, count, frame.parents)
        for shard in range(0 if self.sifting else post.partition.shards):
            if shard != post.partition.shard:
                self._send(run, frame, shard, self._choose(frame, count, shard))
        self.select(run, frame, self._choose(frame, count, post.partition.shard), count)
        overdue: Bool = post.is_full() or run.budget.steps > post.dispatched_at + _STEPS_APART
        if overdue and not (self.sifting or post.delivering):
            post.in_use = self.indexes
            run.peers.pace(run)
            post.in_use = []

    @cython.cfunc
    @cython.exceptval(check=False)  # type: ignore[no-untyped-call]
    def _choose(self, frame: Frame, count: i64, shard: u32) -> i64:
        """Put the positions of the bindings for a shard in `frame.rows`, and return their number."""
        positions: p_u32 = frame.rows
        owners: p_u32 = frame.parents
        chosen: i64 = 0
        i: i64
        if self.key:
            for i in range(count):
                positions[chosen] = i
                chosen += owners[i] == shard
        elif self.to_all or shard == self.shard:
            for i in range(count):
                positions[i] = i
            chosen = count
        return chosen

    @cython.cfunc
    def _send(self, run: Run, frame: Frame, shard: i64, count: i64) -> None:
        if not count:
            return
        parcel: Parcel = self._parcel(run, shard)
        rows: ZSet = parcel.rows
        width: i64 = rows.arity
        positions: p_u32 = frame.rows
        cells: p_u32 = rows.extend(count)
        i: i64
        c: i64
        for c in range(self.sent.count):
            column: p_u32 = frame.cells + self.sent.at[c]
            for i in range(count):
                cells[i * width + c] = column[positions[i]]
        for i in range(count if run.stamped else 0):  # in two halves, which look like integers
            stamp: i64 = frame.stamps[positions[i]] + 1
            cells[i * width + width - 2], cells[i * width + width - 1] = stamp >> 31, stamp & 0x7FFFFFFF
        for i in range(count if run.costly else 0):
            rows.set_cost(rows.count - count + i, frame.costs[positions[i]])
        for i in range(count if run.suspects else 0):  # then the first column is the register for faults
            if cells[i * width]:
                parcel.suspects.append(run.suspects[cells[i * width] - 1])
                cells[i * width] = len(parcel.suspects)
        self.post.size += count * (4 * width + 8 * run.costly + 1)
        run.budget.spend(count)

    @cython.cfunc
    def _parcel(self, run: Run, shard: i64) -> Parcel:
        key = self, run.costly, run.stamped, run.recursive, run.after, run.blocked_after
        parcels: list[Parcel | None] | None = self.post.parcels.get(key)
        if parcels is None:
            parcels = self.post.parcels[key] = [None] * self.post.partition.shards
        parcel: Parcel | None = parcels[shard]
        if parcel is None:
            parcel = parcels[shard] = Parcel.__new__(Parcel)
            parcel.rows, parcel.suspects = new_zset(self.sent.count + 2 * run.stamped, run.symbols, run.budget), []
        return parcel


@cython.cclass
class Delivery:
    """A parcel that has arrived for a step of a plan. Its `owner` is a circuit, or the text of a goal."""

    owner: Any
    plan: Plan
    exchange: Exchange
    setting: Any
    rows: ZSet
    suspects: list[Any]
    delivered: i64

    def __init__(
        self, owner: Any, plan: Plan, exchange: Exchange, setting: Any, rows: ZSet, suspects: Iterable[Any]
    ) -> None:
        symbols = exchange.post.partition.symbols
        self.owner, self.plan, self.exchange, self.setting, self.rows = owner, plan, exchange, setting, rows
        self.suspects = [
            (cause, {name: symbols.encode(value) for name, value in sample.items()}) for cause, sample in suspects
        ]
        rows.attach(symbols)

    def run(self, run: Run) -> bool:
        """Pass the bindings on until the post is full. Returns whether that was all of them."""
        post: Post = self.exchange.post
        plan: Plan = self.plan
        i: i64
        circuit: Circuit | None = self.owner if isinstance(self.owner, Circuit) else None
        rule, rows = (self.owner, 0) if circuit is None else (circuit.text, circuit.head.count)
        interrupted = run.top, run.rule, run.suspects
        setting = run.costly, run.stamped, run.recursive, run.after, run.blocked_after
        run.top, run.rule, run.suspects, post.delivering = post.top, rule, self.suspects, True
        run.costly, run.stamped, run.recursive, run.after, run.blocked_after = self.setting
        try:
            post.top = plan.start(run)
            for i in range(len(plan.indexes)):
                if plan.indexes[i] not in post.in_use:
                    plan.arrangements[i].refresh(plan.indexes[i])
            run.lap()
            while self.delivered < self.rows.count and not post.is_full():
                self.exchange.forward(run, post.top, self._fill(run, post.top), self.exchange.next)
        finally:
            run.top = interrupted[0]
            if circuit is not None:
                circuit.added += circuit.head.count - rows
        run.rule, run.suspects, post.delivering = interrupted[1], interrupted[2], False
        run.costly, run.stamped, run.recursive, run.after, run.blocked_after = setting
        return self.delivered == self.rows.count

    @cython.cfunc
    def _fill(self, run: Run, frame: Frame) -> i64:
        """Put the next bindings in a frame, and return their number."""
        count: i64 = min(self.rows.count - self.delivered, CHUNK)
        width: i64 = self.rows.arity
        cells: p_u32 = self.rows.cells + self.delivered * width
        sent: Words = self.exchange.sent
        fixed: Words = self.exchange.fixed
        column: p_u32
        i: i64
        c: i64
        for c in range(sent.count):
            column = frame.cells + sent.at[c]
            for i in range(count):
                column[i] = cells[i * width + c]
        for c in range(fixed.count):
            column = frame.cells + fixed.at[c]
            for i in range(count):
                column[i] = self.plan.codes.at[fixed.at[c] // CHUNK - 1]
        for i in range(count if run.stamped else 0):
            frame.stamps[i] = (cython.cast(i64, cells[i * width + width - 2]) << 31 | cells[i * width + width - 1]) - 1
        for i in range(count if run.costly else 0):
            frame.costs[i] = self.rows.cost(self.delivered + i)
        self.delivered += count
        run.budget.spend(count)
        return count
