"""A goal over a sharded graph. The leader orders its joins, and every shard keeps the same plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.engine import Engine
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.dataflow.planner import Branches, Move, Send
from lemmalog.dataflow.plans import Query
from lemmalog.language.syntax import Constant, Relation, Rule, Term, Variable
from lemmalog.values import Value, canonical

if TYPE_CHECKING:
    from lemmalog.dataflow.shards.leader import Leader


class ShardedQuery(Query):
    def __init__(
        self, leader: Leader, goal: Rule, given: Sequence[Variable], tables: Mapping[Relation, Arrangement], most: int
    ) -> None:
        self._leader, self._number = leader, 0
        super().__init__(goal, given, tables, leader.symbols, most)

    def __del__(self) -> None:
        self._leader.unused_goals.append(self._number)

    def run(self, engine: Engine, parameters: Iterable[Value], keep: bool) -> ZSet | int:
        if len(self._premises) > 1 and self._version != self._current_version():
            self._plan_anew()
        values = tuple(map(canonical, parameters))
        known: dict[Any, Value] = dict(zip(self._given, values, strict=True))
        first = self._only.value if isinstance(self._only, Constant) else known.get(self._only)
        return self._leader.ask_goal(self._number, values, keep, first)

    def _adopt(self, moves: Sequence[Move]) -> None:
        old = self._number
        self._number, placed = self._leader.define(self._goal, self._given, self._most, self._premises, moves)
        self._leader.unused_goals.append(old)
        self._only: Term | int | None = None
        """If all of the plan runs on one shard, the term that says which."""
        match [move for move in placed if isinstance(move, Send | Branches)]:
            case [Send(destination, sifting=True)]:
                self._only = destination
