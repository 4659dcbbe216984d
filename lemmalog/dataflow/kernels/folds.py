"""The running state of one aggregate in one group. Members come and go in any order, at about constant cost."""

from __future__ import annotations

from collections import Counter
from heapq import heapify, heappop, heappush
from math import lcm
from typing import Any

import cython

from lemmalog.language.arithmetic import TEXT_OPERAND, NoResultError, is_integer, rank, rounded
from lemmalog.values import Row, Value, ratio

if not cython.compiled:
    from .native import Bool, Ratio, f64, i64, isnan, p_u32
    from .symbols import Symbols, decode
    from .zset import decode_row


class Fold:
    """It keeps values rather than codes, since a member's code may be in no table, and swept."""

    def add(self, symbols: Symbols, codes: p_u32, weight: i64) -> None:
        """Add a member or, with weight -1, remove one."""

    def result(self, members: i64) -> Value:
        """The aggregate of a group that is not empty. Raises `NoResultError` if it has none."""
        raise TypeError

    def purge(self) -> None:
        """Let go of the values of members that have left."""


def new_fold(function: str, width: i64) -> Fold:
    if function in ("sum", "avg"):
        total: Sum = Sum.__new__(Sum)
        total.whole, total.mean = 0, function == "avg"
        return total
    if function in ("min", "max"):
        extreme: Extreme = Extreme.__new__(Extreme)
        extreme.bag, extreme.greatest = Bag(), function == "max"
        return extreme
    return Count(width)


@cython.cclass
class Sum(Fold):
    whole: int
    parts: dict[int, int] | None  # the sum of the numerators, by denominator
    fractions: i64
    texts: i64
    mean: Bool

    @cython.cfunc
    def add(self, symbols: Symbols, codes: p_u32, weight: i64) -> None:
        short: Ratio = symbols.ratio(codes[0])
        numerator: int = short.numerator
        denominator: int = short.denominator
        whole: Bool = short.denominator == 1
        if not short.denominator:
            number = ratio(decode(symbols.values, codes[0]))
            if number is None:
                self.texts += weight
                return
            numerator, denominator = number
            whole = is_integer(number)
        if whole:
            self.whole = self.whole + numerator if weight > 0 else self.whole - numerator
            return
        if self.parts is None:
            self.parts = {}
        self.parts[denominator] = self.parts.get(denominator, 0) + weight * numerator
        self.fractions += weight

    @cython.cfunc
    def result(self, members: i64) -> Value:
        if self.texts:
            raise NoResultError(TEXT_OPERAND)
        parts = self.parts or {}
        common = lcm(*parts)
        total = self.whole * common + sum([numerator * (common // each) for each, numerator in parts.items()])
        return rounded(total, common * members if self.mean else common, not self.fractions)


@cython.cclass
class Count(Fold):
    """Counts the distinct values of a head's `count` that stands beside other aggregates."""

    seen: dict[Row, int]
    width: i64

    def __init__(self, width: i64) -> None:
        self.seen, self.width = {}, width

    @cython.cfunc
    def add(self, symbols: Symbols, codes: p_u32, weight: i64) -> None:
        value = decode_row(symbols.values, codes, self.width)
        self.seen[value] = self.seen.get(value, 0) + weight
        if not self.seen[value]:
            del self.seen[value]

    @cython.cfunc
    def result(self, members: i64) -> Value:
        return len(self.seen)


@cython.cclass
class Extreme(Fold):
    bag: Bag
    greatest: Bool

    @cython.cfunc
    def add(self, symbols: Symbols, codes: p_u32, weight: i64) -> None:
        member: Ranked = Ranked.__new__(Ranked)
        member.value, member.number = decode(symbols.values, codes[0]), symbols.number(codes[0])
        member.reverse = self.greatest
        self.bag.add(member, weight)

    @cython.cfunc
    def result(self, members: i64) -> Value:
        member: Ranked = self.bag.least()
        return member.value

    @cython.cfunc
    def purge(self) -> None:
        self.bag.purge()


@cython.cclass
class Ranked:
    """A value that sorts by `rank`, or in reverse. The nearest float decides nearly every comparison."""

    value: Value
    number: f64
    reverse: Bool

    def __lt__(self, other: Ranked) -> bool:
        if self.number < other.number or self.number > other.number:
            return (self.number < other.number) != self.reverse
        if self.value == other.value:
            return False
        if isnan(self.number) and isnan(other.number):
            return (str(self.value) < str(other.value)) != self.reverse
        return (rank(self.value) < rank(other.value)) != self.reverse

    def __eq__(self, other: object) -> bool:
        return self.value == cython.cast(Ranked, other).value

    def __hash__(self) -> int:
        return hash(self.value)


class Bag:
    """A multiset that knows its least item: a heap of what was added, and one of what was removed from it."""

    def __init__(self) -> None:
        self.added: list[Any] = []
        self.removed: list[Any] = []

    def add(self, item: object, weight: i64) -> None:
        heappush(self.added if weight > 0 else self.removed, item)
        if 2 * len(self.removed) > len(self.added) + 8:
            self.purge()

    def purge(self) -> None:
        if self.removed:
            self.added = list((Counter(self.added) - Counter(self.removed)).elements())
            self.removed = []
            heapify(self.added)

    def least(self) -> Any:
        while self.removed and self.removed[0] == self.added[0]:
            heappop(self.removed)
            heappop(self.added)
        return self.added[0]
